"""The screen for weather runs. Start at `screening.py`."""
