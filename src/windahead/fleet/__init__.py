"""Fleet folders: reading, checking, and what was known when."""
