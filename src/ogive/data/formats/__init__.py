"""A module for each kind of source. Each makes a RawTable."""
