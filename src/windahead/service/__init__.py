"""The rolling service: a fleet folder kept in memory, a forecast each step, and HTTP."""
