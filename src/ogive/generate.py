"""Simulated responses from a Scale."""
