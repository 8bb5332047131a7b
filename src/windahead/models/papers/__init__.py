"""The two papers' models and their rivals. Each reads a window of the past."""
