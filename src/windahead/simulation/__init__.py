"""Simulated fleets, for the demo and for tests of scale. They back no claim of accuracy."""
