"""Many fits: model comparison, simulation studies and the designs of two papers."""
