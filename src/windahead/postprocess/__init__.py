"""The named steps that follow a model, and the errors that they learn from."""
