"""Differential item functioning: items that work differently in some groups."""
