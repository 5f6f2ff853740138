"""From responses to a Scale, by marginal maximum likelihood."""
