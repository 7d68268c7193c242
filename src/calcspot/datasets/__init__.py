"""Truth about images, from the folder format and from public data sets."""
