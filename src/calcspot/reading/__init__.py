"""Image files to mammograms."""
