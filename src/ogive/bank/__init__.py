"""An item bank from stored item statistics (De Gruijter, 1986)."""
