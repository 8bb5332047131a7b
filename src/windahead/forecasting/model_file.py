"""Model files."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from pydantic import ValidationError

from windahead.errors import InputError
from windahead.files import PathLike
from windahead.forecasting.forecaster import Forecaster
from windahead.io import outputs
from windahead.stored import read_archive, write_archive

FORMAT = 1


def save_model(model: Forecaster, path: PathLike) -> None:
    """Write a model as one file. It replaces only another model, and a failure leaves that as it was."""
    write_model(model, outputs.file_for(path, "model"))


def write_model(model: Forecaster, path: Path) -> None:
    """As `save_model`, for a file in a folder that is windahead's own."""
    write_archive({"format": FORMAT, "windahead": version("windahead"), "forecaster": model.model_dump()}, path)


def load_model(path: PathLike, *, trusted: Sequence[str] = ()) -> Forecaster:
    """Read a model file. `trusted` names the types, beyond scikit-learn's, that a user's regressor may hold."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"{path} is not a model file. Make one with `windahead train FLEET --horizon 4h --out MODEL`.")
    try:
        tree = read_archive(file)
        if tree["format"] > FORMAT:
            raise InputError(
                f"{path} was saved by windahead {tree['windahead']}, in a newer format. Upgrade to read it."
            )
        return Forecaster.model_validate(tree["forecaster"], context={"trusted": trusted})
    except InputError:
        raise
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # the zip module raises a dozen kinds for a damaged header
        cause = error.errors()[0].get("ctx", {}).get("error") if isinstance(error, ValidationError) else None
        if isinstance(cause, InputError):
            raise InputError(f"{path}: {cause}") from None
        raise InputError(f"{path} is damaged, or is not a windahead model. Train it again.") from None
