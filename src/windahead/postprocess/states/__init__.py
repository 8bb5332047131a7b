"""States that nobody declared: how they are told from the readings, and how long they hold. Start at `step.py`."""
