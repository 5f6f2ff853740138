"""Whether the model as a whole fits: M2, and the number of dimensions."""
