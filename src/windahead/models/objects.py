"""Users' objects in model files. skops stores them as data, and rebuilds only types that are trusted."""

from collections import deque
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, PlainSerializer, ValidationInfo

from windahead import own_code
from windahead.errors import InputError, ModelError

# Types that hold only data, beyond those that skops vouches for.
_PLAIN_TYPES = (
    "collections.OrderedDict",
    "datetime.date",
    "datetime.datetime",
    "datetime.timedelta",
    "functools.partial",  # the function in it must be trusted in its own right
    "numpy.dtype",
    "polars.dataframe.frame.DataFrame",
    "polars.series.series.Series",
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.utils.validation.check_array",
    "zoneinfo.ZoneInfo",
)
# LightGBM's hold text that it parses in C++, so they load only beside a class that is trusted.
_COMPANIONS = ("lightgbm.basic.Booster", "lightgbm.sklearn.LGBMRegressor")


def foreign_types(thing: object) -> list[str]:
    """The full names of the types in an object that must be trusted for it to load."""
    import skops.io  # slow to import

    names = skops.io.get_untrusted_types(data=_packed(thing).tobytes())
    return [name for name in names if name not in _PLAIN_TYPES]


def _packed(thing: object) -> np.ndarray:
    """The bytes of a skops file, which is known to load again as it was."""
    data = _dumped_whole(thing)
    if data is None:
        state = thing.__getstate__()
        attributes = state if isinstance(state, dict) else {}
        names = [name for name, value in attributes.items() if _dumped_whole(value) is None]
        what = f"its attribute {names[0]}" if names else "it"
        raise ModelError(
            f"{type(thing).__name__} cannot be saved, since {what} would not load again as it is. Define classes and "
            "functions at the top level of a module. Keep only numbers, text, times, lists, dicts whose keys are all "
            "text or all numbers, arrays, Polars frames and estimators; or turn the rest into those in __getstate__ "
            "and __setstate__."
        )
    return np.frombuffer(data, np.uint8)


def _dumped_whole(thing: object) -> bytes | None:
    """None if skops refuses the object, or would drop a part of it, as it does the items of a deque."""
    import skops.io

    try:
        data = skops.io.dumps(thing)
        loaded = skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
        return data if _is_whole(thing, loaded) else None
    except Exception:  # skops raises whatever the object's own methods do
        return None


def _is_whole(saved: object, loaded: object) -> bool:
    """Whether all containers in an object and its attributes came back with the same keys and lengths."""
    if isinstance(saved, dict) and isinstance(loaded, dict):
        return saved.keys() == loaded.keys() and all(_is_whole(saved[key], loaded[key]) for key in saved)
    if isinstance(saved, list | tuple | deque) and isinstance(loaded, Sequence):
        return len(saved) == len(loaded) and all(map(_is_whole, saved, loaded))
    if hasattr(saved, "__dict__") and not callable(saved):
        return _is_whole(saved.__getstate__(), loaded.__getstate__())
    return True


class _ToPack:
    """An object that is packed when NumPy saves it. Within Pydantic's dump, a refusal would lose its class."""

    def __init__(self, thing: object):
        self._thing = thing

    def __array__(self, dtype: object = None, copy: object = None) -> np.ndarray:
        return _packed(self._thing)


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
    if trusted:
        trusted += _COMPANIONS
    if not set(foreign) <= set(trusted):
        raise own_code.untrusted([name for name in foreign if name not in trusted])
    try:
        return skops.io.loads(data, trusted=names)
    except (ImportError, AttributeError) as error:
        raise InputError(f"it needs code that cannot be imported here: {error}. Install or define it.") from None


Packed = Annotated[Any, BeforeValidator(_unpacked), PlainSerializer(lambda thing: _ToPack(thing))]
