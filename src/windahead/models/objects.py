"""Users' objects in model files. skops stores them as data, and rebuilds only types that are trusted."""

from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, PlainSerializer, ValidationInfo

from windahead import own_code
from windahead.errors import InputError, ModelError

# Types that hold only data, beyond those that skops vouches for.
_PLAIN_TYPES = (
    "numpy.dtype",
    "polars.dataframe.frame.DataFrame",
    "polars.series.series.Series",
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
)


def foreign_types(thing: object) -> list[str]:
    """The full names of the types in an object that must be trusted for it to load."""
    import skops.io  # slow to import

    names = skops.io.get_untrusted_types(data=_packed(thing).tobytes())
    return [name for name in names if name not in _PLAIN_TYPES]


def _packed(thing: object) -> np.ndarray:
    """The bytes of a skops file, which is known to load again."""
    import skops.io

    try:
        data = skops.io.dumps(thing)
        skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
    except Exception as error:
        raise ModelError(
            f"{type(thing).__name__} cannot be saved ({type(error).__name__}: {error}). Define its class at the top "
            "level of a module, and keep in it only numbers, text, lists, dicts, arrays, Polars frames and "
            "scikit-learn estimators, or turn the rest into those in __getstate__ and __setstate__."
        ) from error
    return np.frombuffer(data, np.uint8)


def _unpacked(value: object, info: ValidationInfo) -> object:
    if not isinstance(value, np.ndarray):
        return value
    import skops.io

    data = value.tobytes()
    names = skops.io.get_untrusted_types(data=data)
    foreign = [name for name in names if name not in _PLAIN_TYPES]
    trusted = [name for name in foreign if own_code.is_trusted(name, info)]
    for name in list(trusted):  # a trusted class vouches for the types that it says it holds
        trusted += map(own_code.full_name, getattr(own_code.trusted_object(name, info), "holds", ()))
    if not set(foreign) <= set(trusted):
        raise own_code.untrusted(foreign)
    try:
        return skops.io.loads(data, trusted=names)
    except (ImportError, AttributeError) as error:
        raise InputError(f"it needs code that cannot be imported here: {error}. Install or define it.") from None


Packed = Annotated[Any, BeforeValidator(_unpacked), PlainSerializer(_packed)]
