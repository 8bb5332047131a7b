"""The two papers' comparisons, rerun on any fleet."""
