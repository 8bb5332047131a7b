"""The Forecaster, which joins a model with its steps and its products, and the file that holds it."""
