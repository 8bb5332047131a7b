"""The verbs that users call. The command line only calls these."""
