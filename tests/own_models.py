"""A model and a feature as a user would write them."""

from dataclasses import dataclass

import polars as pl

import windahead


@dataclass
class Blend:
    """The last reading, drawn towards the fleet's mean."""

    weight: float = 0.5

    def fit(self, history):
        self.usual = history.past["power"].mean()

    def predict(self, snapshot):
        return self.weight * snapshot.future["last_power"] + (1 - self.weight) * self.usual


@windahead.feature(unit="0 or 1")
def is_weekend(rows):
    """Whether the target is on a Saturday or a Sunday."""
    return pl.col("time").dt.weekday() > 5
