"""The rolling service: a fleet folder kept in memory, a forecast each step, and HTTP.

Start at `service.py`, which wires the parts together. `launch.py` runs them as `serve` asks.
"""
