"""What models read: weather in one form, power curves, groups of neighbours, and features."""
