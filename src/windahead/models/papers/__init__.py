"""The two papers' models and their rivals. Each reads a window of the past. Start at windowed.py, then dnn.py."""
