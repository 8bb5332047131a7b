"""Which farms are unmetered: those that the farms table or the user says are, and those that have never reported."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from jaxtyping import Bool

from windahead.errors import InputError, bad_argument, some, typed
from windahead.fleet.fleet import Fleet, Known
from windahead.fleet.names import positions
from windahead.notice import Notice

FarmNames = str | Sequence[str] | None

_ALL = "all"


def with_unmetered(fleet: Fleet, unmetered: FarmNames) -> Fleet:
    """The fleet that a model is to be trained on, given the argument `unmetered`."""
    fleet = hiding(fleet, _named(fleet, unmetered))
    if not fleet.metered.any():
        argument = typed("unmetered") if fleet.hidden else None
        cause = f"{argument} leaves no metered farm" if argument else "No farm in the farms table is metered"
        raise InputError(f"{cause}, so there is nothing to train on. Keep at least one metered.", argument=argument)
    return fleet


def _named(fleet: Fleet, unmetered: FarmNames) -> list[str]:
    """The names in a list, or in a text with commas. A text that is one farm's name is taken whole."""
    if unmetered is None:
        return []
    if not isinstance(unmetered, str):
        names = [str(name) for name in unmetered]
    elif unmetered.strip().lower() == _ALL:
        return fleet.names
    elif positions([unmetered], fleet.names) >= 0:
        return [unmetered]
    else:
        names = [name.strip() for name in unmetered.split(",") if name.strip()]

    for name, position in zip(names, positions(names, fleet.names), strict=True):
        if position < 0:
            raise bad_argument(typed("unmetered"), name, f"is not in the fleet, which has {some(fleet.names)}.")
    return names


def hiding(fleet: Fleet, names: Sequence[str]) -> Fleet:
    """The same fleet with `metered` false for these farms. Names that it lacks are passed over."""
    to_hide = (positions(fleet.names, names) >= 0) & fleet.metered
    if not to_hide.any():
        return fleet
    farms = fleet.farms.with_columns(metered=pl.Series(fleet.metered & ~to_hide))
    return replace(fleet, farms=farms, hidden=fleet.hidden + _names_of(fleet, to_hide))


def is_unmetered(known: Known) -> Bool[np.ndarray, "origin farm"]:
    """Whether a farm has no reading that a model may see. One that has fallen silent still has its older ones."""
    return np.isnan(known.silence())


def have_all_reported(fleet: Fleet, origin: int) -> bool:
    """Whether every farm that is said to be metered has a reading by the origin."""
    (unmetered,) = is_unmetered(fleet.as_of(np.array([origin])))
    return not (unmetered & fleet.metered).any()


def unmetered_notices(known: Known) -> Iterator[tuple[int, Notice]]:
    """Each origin at which some farms follow others, with a notice that names them."""
    for origin, unmetered in zip(known.origins.tolist(), is_unmetered(known), strict=True):
        if unmetered.any() and not unmetered.all():
            farms = _names_of(known.fleet, unmetered)
            sentence = f"Unmetered, so forecast with the help of the metered farms nearby: {some(farms)}."
            yield origin, Notice("unmetered", sentence, farms)


def _names_of(fleet: Fleet, chosen: Bool[np.ndarray, " farm"]) -> tuple[str, ...]:
    return tuple(fleet.names[farm] for farm in np.flatnonzero(chosen))
