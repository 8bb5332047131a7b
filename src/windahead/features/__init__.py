"""What models read: named features, power curves, cohorts of neighbours, and clusters."""
