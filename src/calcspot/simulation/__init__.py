"""Phantoms, simulated calcifications and the things that resemble them."""
