"""The models, their inputs and their trainer."""
