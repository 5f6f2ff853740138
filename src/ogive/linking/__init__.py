"""Putting separately calibrated Scales on one metric, through the items that they share."""
