"""The ledger of imports. Each keeps its own rows, and the imported tables of a fleet are their merge."""
