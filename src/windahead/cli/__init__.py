"""The command line, which only calls the Python API."""
