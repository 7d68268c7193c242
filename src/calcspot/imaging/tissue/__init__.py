"""The tissue to be searched, which is found and checked on a thumbnail."""

THUMBNAIL_MM = 0.8
PIXELS_PER_CM2 = 100 / THUMBNAIL_MM**2
