"""Principal components of one quantity over the farms of a cluster."""

import numpy as np
from jaxtyping import Float

from windahead import arrays
from windahead.stored import Stored

MOST_KEPT = 8
_LANDMARKS = 200


class Components(Stored):
    """`shares` is the variance that each component explains. With `landmarks`, this is kernel PCA with a Gaussian."""

    means: Float[np.ndarray, " farm"]
    landmarks: Float[np.ndarray, "landmark farm"] | None
    axes: Float[np.ndarray, "input component"]
    shares: list[float]

    @classmethod
    def fit(cls, values: Float[np.ndarray, "time farm"], variance: float, kernel: bool) -> "Components":
        """Keep the fewest components that together explain the share `variance`."""
        means = arrays.fill(arrays.mean(values, 0), 0)
        centred, landmarks = arrays.fill(values - means, 0).astype(np.float64), None
        if kernel:
            landmarks = centred[:: 1 + len(centred) // _LANDMARKS]
            gram = _similarity(landmarks, landmarks)
            scatter = gram - gram.mean(0) - gram.mean(1)[:, None] + gram.mean()
        else:
            scatter = centred.T @ centred
        sizes, axes = np.linalg.eigh(scatter)
        shares = sizes[::-1].clip(0) / max(sizes.clip(0).sum(), 1e-12)
        axes = axes[:, ::-1][:, : min(np.searchsorted(shares.cumsum(), variance - 1e-9) + 1, MOST_KEPT)]
        axes = axes * np.sign(axes[np.abs(axes).argmax(0), np.arange(axes.shape[1])])
        landmarks = None if landmarks is None else landmarks.astype(np.float32)
        return cls(means=means, landmarks=landmarks, axes=axes.astype(np.float32), shares=shares[:10].tolist())

    def __call__(self, values: Float[np.ndarray, "*any farm"]) -> Float[np.ndarray, "component *any"]:
        """A missing farm is as far from its mean as the others are, on average, from theirs."""
        centred = (values - self.means).reshape(-1, len(self.means))
        centred = arrays.fill(centred, arrays.mean(centred, 1, keepdims=True))
        inputs = centred if self.landmarks is None else _similarity(centred, self.landmarks)
        return (inputs @ self.axes).T.reshape(-1, *values.shape[:-1])


def _similarity(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    squares = (landmarks**2).sum(1)
    return np.exp((2 * points @ landmarks.T - (points**2).sum(1)[:, None] - squares) / (4 * squares.mean() + 1e-9))
