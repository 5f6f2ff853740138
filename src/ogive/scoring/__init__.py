"""Abilities from a Scale and answers, and how precisely a test measures them."""
