"""Grouping farms, and summing up a group in a few components."""
