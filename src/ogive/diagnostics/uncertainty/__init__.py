"""How sure the estimates of a fit are: standard errors and intervals."""
