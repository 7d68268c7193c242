"""Matching findings to truth; curves and intervals."""
