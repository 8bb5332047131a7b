"""Fleet folders: reading, checking, what was known when, and the simulator."""
