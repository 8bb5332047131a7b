"""Model files. docs/model-file.md gives their schema."""

from importlib.metadata import version
from pathlib import Path

from pydantic import ValidationError

from windahead.errors import InputError, WindaheadError
from windahead.files import PathLike
from windahead.forecasting.forecaster import Forecaster
from windahead.forecasting.migration import from_format_1
from windahead.io import outputs
from windahead.own_code import Code, Trusted, as_list
from windahead.stored import read_archive, write_archive

FORMAT = 2


def save_model(model: Forecaster, path: PathLike) -> None:
    """Write a model as one file. It replaces only another model, and a failure leaves that as it was.

    Args:
        model: What `train` or `load_model` gave.
        path: The file to write.
    """
    if not isinstance(model, Forecaster):
        raise InputError("model: this is not a trained model. Give what windahead.train returns.", argument="model")
    write_model(model, outputs.file_for(path, "model"))


def write_model(model: Forecaster, path: Path) -> None:
    """As `save_model`, for a file in a folder that is windahead's own."""
    write_archive({"format": FORMAT, "windahead": version("windahead"), "forecaster": model.model_dump()}, path)


def load_model(path: PathLike, *, trusted: Trusted | str | Code = ()) -> Forecaster:
    """Read a model file, of this release or an earlier one.

    Args:
        path: A file that `train` or `save_model` wrote.
        trusted: Your own classes and functions that the model uses, or their full names. Those that are installed
            under an entry point need not be given. Loading runs no other code that a file names.
    """
    file = Path(path).expanduser()
    if not file.is_file():
        problem = "is not a model file" if file.exists() else "is not a model file, since it does not exist"
        message = f"{path} {problem}. Make one with `windahead train FLEET --horizon 4h --out MODEL`."
        raise InputError(message, file=file)
    listed = as_list(trusted)
    try:
        return _read(file, listed)
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # the zip module alone raises a dozen kinds for a damaged header
        cause = _innermost_of_ours(error)
        problem = f": {cause}" if cause else " is damaged, or is not a windahead model. Train it again."
        raise InputError(f"{path}{problem}", file=file) from None


def _read(file: Path, trusted: Trusted) -> Forecaster:
    stored = read_archive(file)
    if stored["format"] > FORMAT:
        raise InputError(f"it was saved by windahead {stored['windahead']}, in a newer format. Upgrade to read it.")
    fields = from_format_1(stored["forecaster"]) if stored["format"] == 1 else stored["forecaster"]
    return Forecaster.model_validate(fields, context={"trusted": trusted})


def _innermost_of_ours(error: BaseException | None) -> WindaheadError | None:
    """Our own error, if Pydantic has wrapped one in `error`."""
    while isinstance(error, ValidationError):
        first = error.errors()[0]
        error = first.get("ctx", {}).get("error")
    return error if isinstance(error, WindaheadError) else None
