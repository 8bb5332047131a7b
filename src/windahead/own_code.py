"""Users' own models and features: finding them, trusting them, and naming them when they fail.

A model file names such code and never holds it. Loading imports it only if it is installed under one of windahead's
entry points, or the caller trusts it.
"""

import hashlib
import inspect
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import EntryPoint, entry_points
from types import CodeType
from typing import Any

from pydantic import ValidationInfo

from windahead.errors import InputError, ModelError, WindaheadError, bad_argument

MODELS, FEATURES = "windahead.models", "windahead.features"  # the groups of entry points

Code = type | Callable[..., Any]
Trusted = Sequence[str | Code]  # classes and functions, or their full names


def full_name(code: str | Code) -> str:
    """Like `my_package.models.MyModel`."""
    return code if isinstance(code, str) else f"{code.__module__}.{code.__name__}"


def as_list(trusted: Trusted | str | Code) -> list[str | Code]:
    """The argument `trusted`, checked. It may be one class, function or name, or several."""
    listed: list[Any] = list(trusted) if isinstance(trusted, list | tuple | set) else [trusted]
    for code in listed:
        if not (isinstance(code, str) or hasattr(code, "__name__")):
            raise bad_argument("trusted", code, "is not a class, a function or the full name of one. List those.")
    return listed


def fingerprint(code: Code) -> str:
    """Text that changes when a function, or a method of a class, is edited. What those call is not looked at."""
    members = [code, *(member for _, member in inspect.getmembers_static(code))]
    parts = [_instructions(member.__code__) for member in members if inspect.isfunction(member)]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _instructions(code: CodeType) -> list[object]:
    """Without the file and the line, which differ each time that a notebook's cell is run."""
    constants = [_instructions(value) if isinstance(value, CodeType) else value for value in code.co_consts]
    in_order = [sorted(map(repr, value)) if isinstance(value, frozenset) else value for value in constants]
    return [code.co_code, code.co_names, in_order]


def installed(group: str) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=group)}


def load(entry: EntryPoint) -> Any:
    with blamed(f"Importing {entry.value} for '{entry.name}'"):
        return entry.load()


def is_trusted(name: str, info: ValidationInfo) -> bool:
    """Whether a model file that is being loaded may use this class or function."""
    if name in map(full_name, _trusted(info)):
        return True
    entries = [*installed(MODELS).values(), *installed(FEATURES).values()]
    namesakes = [entry for entry in entries if entry.attr == name.rpartition(".")[2]]
    return any(full_name(load(entry)) == name for entry in namesakes)


def trusted_object(name: str, info: ValidationInfo) -> Any:
    """The class or function that a model file names."""
    for code in _trusted(info):
        if not isinstance(code, str) and full_name(code) == name:
            return code
    if not is_trusted(name, info):
        raise untrusted([name])
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise InputError(f"it needs {name}, which cannot be imported here: {error}. Install or define it.") from None


def untrusted(names: list[str]) -> InputError:
    return InputError(
        f"it needs code that has not been trusted. If you trust the file, add it as in load_model(..., trusted={names})"
        ". For the commands, install that code under an entry point, or list it in `holds` of the model that keeps it."
    )


def _trusted(info: ValidationInfo) -> Trusted:
    return (info.context or {}).get("trusted", ())


@contextmanager
def blamed(who: str) -> Iterator[None]:
    """Whatever users' code raises in the block becomes a ModelError, with the original as its cause."""
    try:
        yield
    except (WindaheadError, MemoryError):
        raise
    except Exception as error:
        raise ModelError(f"{who} failed with {type(error).__name__}: {error}") from error
