"""Families of item curves and the shape of ability distributions."""
