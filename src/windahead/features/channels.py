"""The channels of one unit's window, and their min-max scaling."""

from collections.abc import Mapping

import numpy as np
from jaxtyping import Float
from pydantic import Field

from windahead import arrays
from windahead.features.clustering.components import Components
from windahead.stored import Stored

POWER = 0  # the channel that holds power
COVARIATES = slice(1, None)  # all the others

ByChannel = Mapping[str, Float[np.ndarray, "step origin"]]

_SMALLEST_SPAN = 1e-3  # keeps a constant channel from being divided by zero
_LOWEST, _HIGHEST = -1, 2  # a window is clipped to one span beyond the range of training, which is 0 to 1


class UnitChannels(Stored):
    """One farm's or cluster's channels, and the range of each in training."""

    members: list[str] = Field(description="The names of its farms in training.")
    components: dict[str, Components] = Field(description="The principal components over its farms, by quantity.")
    channels: list[str] = Field(description="The names of its channels: power, the quantities, then the components.")
    low: Float[np.ndarray, " channel"] = Field(
        description="Each channel's lowest value, in its own unit; that of power is a share of capacity."
    )
    span: Float[np.ndarray, " channel"] = Field(description="Each channel's highest value less `low`, in that unit.")
    usual: Float[np.ndarray, " channel"] = Field(description="Each channel's mean, as a fraction of its span.")

    @classmethod
    def fit(
        cls, members: list[str], components: dict[str, Components], samples: Mapping[str, np.ndarray]
    ) -> "UnitChannels":
        """From `samples` of each channel, in any shape and with NaN for gaps."""
        summaries = np.array([_low_high_and_mean(values.ravel()) for values in samples.values()])
        low, high, mean = arrays.fill(summaries, 0).T
        span = np.maximum(high - low, _SMALLEST_SPAN)
        usual = (mean - low) / span
        return cls(members=members, components=components, channels=list(samples), low=low, span=span, usual=usual)

    def scaled_power(self, share: Float[np.ndarray, "*any"]) -> Float[np.ndarray, "*any"]:
        """Shares of capacity, on the scale of the power channel."""
        return (share - self.low[POWER]) / self.span[POWER]

    def share(self, scaled_power: Float[np.ndarray, "*any"]) -> Float[np.ndarray, "*any"]:
        """Values on the scale of the power channel, as shares of capacity."""
        return self.low[POWER] + self.span[POWER] * scaled_power

    def scaled(self, values: ByChannel) -> Float[np.ndarray, "step origin channel"]:
        """Some channels, each on the scale on which its range in training is 0 to 1."""
        channels = self._places(values)
        return (np.stack(list(values.values()), -1) - self.low[channels]) / self.span[channels]

    def window(self, values: ByChannel) -> Float[np.ndarray, "origin channel step"]:
        """Some channels, scaled and clipped. A gap takes the value before it, else after it, else the mean."""
        filled = arrays.carry(self.scaled(values))
        filled = arrays.carry(filled[::-1])[::-1]
        filled = arrays.fill(filled, self.usual[self._places(values)])
        return filled.clip(_LOWEST, _HIGHEST).transpose(1, 2, 0)

    def _places(self, values: ByChannel) -> list[int]:
        return [self.channels.index(name) for name in values]


def _low_high_and_mean(values: Float[np.ndarray, " sample"]) -> list[np.ndarray]:
    """Of the values that are not NaN. Unlike `np.nanmin` and its kin, these give no warning if all are."""
    return [np.fmin.reduce(values), np.fmax.reduce(values), arrays.mean(values, 0)]
