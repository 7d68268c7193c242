"""Whole jobs: detection over many images, training, evaluation and diagnosis."""
