"""Marginal maximum likelihood on a grid. Arrays in, arrays out: no pandas and no model names."""
