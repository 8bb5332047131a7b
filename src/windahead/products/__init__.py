"""What is made from the farms' distributions: sums, scenarios, ramps, schedules and tables."""
