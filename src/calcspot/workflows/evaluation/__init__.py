"""Scoring detectors against a dataset or against outcomes."""
