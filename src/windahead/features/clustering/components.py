"""Principal components of one quantity over the farms of a cluster.

scikit-learn fits them, and is imported only then. What is saved is plain arrays, which NumPy applies.
"""

import numpy as np
from jaxtyping import Float
from pydantic import Field

from windahead import arrays
from windahead.stored import Stored

_MOST_KEPT = 8  # components, however little of the variance they explain
_MOST_LISTED = 10  # components whose variance is saved, for the table that explains a model
_MOST_LANDMARKS = 200  # kernel PCA is fitted on this many times at most, since a forecast compares with each
_KERNEL_WIDTH = 4  # the Gaussian falls to 1/e at a squared distance of this many times the total variance
_SMALLEST_WIDTH = 1e-9  # keeps the Gaussian's width above zero for constant values
_ROUNDING = 1e-9  # components that miss the asked variance by this little still reach it

Spectrum = tuple[Float[np.ndarray, " component"], Float[np.ndarray, "input component"]]  # variances, falling, and axes


class Components(Stored):
    """Linear PCA or, with `landmarks`, kernel PCA with a Gaussian."""

    means: Float[np.ndarray, " farm"] = Field(description="Each farm's mean, in the quantity's unit.")
    landmarks: Float[np.ndarray, "landmark farm"] | None = Field(
        description="For kernel PCA, values at some times of training less the means, in that unit; else null."
    )
    axes: Float[np.ndarray, "input component"] = Field(
        description="Each kept component as a vector of length 1, over the farms or over the landmarks."
    )
    explained: list[float] = Field(description="The fraction of the variance that each leading component explains.")

    @classmethod
    def fit(cls, values: Float[np.ndarray, "time farm"], variance: float, kernel: bool) -> "Components":
        """Keep the fewest components that together explain the fraction `variance`. A NaN counts as the farm's mean."""
        means = arrays.fill(arrays.mean(values, 0), 0)
        centred = arrays.fill(values - means, 0).astype(np.float64)
        if kernel:
            landmarks = centred[:: 1 + len(centred) // _MOST_LANDMARKS]
            variances, axes = _kernel_pca(landmarks)
        else:
            variances, axes = _linear_pca(centred)
        total = variances.sum()
        explained = variances / total if total else variances
        needed = np.searchsorted(explained.cumsum(), variance - _ROUNDING) + 1
        return cls(
            means=means,
            landmarks=landmarks.astype(np.float32) if kernel else None,
            axes=_largest_entry_positive(axes[:, : min(needed, _MOST_KEPT)]).astype(np.float32),
            explained=explained[:_MOST_LISTED].tolist(),
        )

    @property
    def kept(self) -> int:
        """The number of components that are kept."""
        return self.axes.shape[1]

    def __call__(self, values: Float[np.ndarray, "*any farm"]) -> Float[np.ndarray, "component *any"]:
        """The kept components of `values`. A missing farm is as far from its mean as the others are on average."""
        centred = (values - self.means).reshape(-1, len(self.means))
        centred = arrays.fill(centred, arrays.mean(centred, 1, keepdims=True))
        inputs = centred if self.landmarks is None else _gaussian_kernel(centred, self.landmarks)
        return (inputs @ self.axes).T.reshape(self.kept, *values.shape[:-1])


def _linear_pca(centred: Float[np.ndarray, "time farm"]) -> Spectrum:
    from sklearn.decomposition import PCA

    with np.errstate(invalid="ignore"):  # for constant values, its own ratios of variance are 0 / 0
        pca = PCA(svd_solver="covariance_eigh").fit(centred)
    return pca.explained_variance_, pca.components_.T


def _kernel_pca(landmarks: Float[np.ndarray, "landmark farm"]) -> Spectrum:
    from sklearn.decomposition import KernelPCA

    pca = KernelPCA(len(landmarks), kernel="precomputed", eigen_solver="dense")
    pca.fit(_gaussian_kernel(landmarks, landmarks))
    return pca.eigenvalues_, pca.eigenvectors_


def _largest_entry_positive(axes: Float[np.ndarray, "input component"]) -> Float[np.ndarray, "input component"]:
    """An axis may point either way. This settles which, whatever the solver chose."""
    largest = axes[np.abs(axes).argmax(0), np.arange(axes.shape[1])]
    return axes * np.sign(largest)


def _gaussian_kernel(
    points: Float[np.ndarray, "point farm"], landmarks: Float[np.ndarray, "landmark farm"]
) -> Float[np.ndarray, "point landmark"]:
    point_squares = (points**2).sum(1)[:, None]
    landmark_squares = (landmarks**2).sum(1)
    minus_squared_distances = 2 * points @ landmarks.T - point_squares - landmark_squares
    width = _KERNEL_WIDTH * landmark_squares.mean() + _SMALLEST_WIDTH
    return np.exp(minus_squared_distances / width)
