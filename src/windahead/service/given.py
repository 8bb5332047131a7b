"""The models that a user gives to the service, as files or as objects. From here on, each is a file with a name."""

import hashlib
import io
import os
import re
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from windahead import files
from windahead.errors import InputError, bad_argument, typed
from windahead.files import PathLike
from windahead.forecasting.forecaster import Forecaster
from windahead.forecasting.model_file import load_model, write_model
from windahead.own_code import Code, Trusted, as_list

ServedModel = PathLike | Forecaster
ServedModels = ServedModel | Sequence[ServedModel] | Mapping[str, ServedModel]

_SUFFIX = ".windahead"
_UNSAFE_IN_A_NAME = re.compile(r"[^\w .@+-]+")
_SKOPS_INDEX = "schema.json"
_SKOPS_ADDRESSES = re.compile(rb'"(__id__|file)": ("[^"]*"|\d+)')  # skops numbers objects by their place in memory


@dataclass(frozen=True)
class GivenModel:
    """A model file, with the name that the service knows it by and the user's code that it may hold."""

    name: str
    path: Path
    trusted: Trusted = ()
    was_object: bool = False

    def load(self, version: Path | None = None) -> Forecaster:
        """Read the given file, or another version of the same deployment."""
        return load_model(version or self.path, trusted=self.trusted)

    def digest(self) -> str:
        """Text that changes when the user gives another model.

        An object is written anew in each run, with other times in its zip file, so only the contents count.
        """
        if self.was_object:
            return _digest_of_contents(self.path.read_bytes())
        return files.digest(self.path)


@contextmanager
def given_models(models: ServedModels, trusted: Trusted | str | Code = ()) -> Iterator[list[GivenModel]]:
    """Name each model. Objects are written to scratch files, which last as long as the block."""
    named = _named(models)
    distinct_names = {name.lower() for name, _ in named}  # some file systems ignore letter case
    if not named or len(distinct_names) < len(named):
        raise InputError(
            "Give one or more models, each with its own file name, by which the service knows it. "
            "From Python, a mapping from names to models tells them apart too.",
            argument=typed("models"),
        )
    trusted = as_list(trusted)
    with ExitStack() as scratch_files:
        given = []
        for name, model in named:
            if isinstance(model, Forecaster):
                path = scratch_files.enter_context(_written(model, name))
                given.append(GivenModel(name, path, (*trusted, *model.own_code), was_object=True))
            else:
                given.append(GivenModel(name, _as_path(model), trusted))
        yield given


@contextmanager
def _written(model: Forecaster, name: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="windahead-model-", ignore_cleanup_errors=True) as scratch:
        path = Path(scratch, f"{name}{_SUFFIX}")
        write_model(model, path)
        yield path


def _as_path(model: object) -> Path:
    if not isinstance(model, str | os.PathLike):
        problem = "is neither a model file nor a trained model. Give what `windahead.train` writes or returns."
        raise bad_argument(typed("models"), type(model).__name__, problem)
    return Path(model).expanduser()


def _named(models: ServedModels) -> list[tuple[str, ServedModel]]:
    if isinstance(models, Mapping):
        for name in models:
            if name != _folder_name(str(name)):
                problem = f"cannot name a folder. Give a name like '{_folder_name(str(name))}'."
                raise bad_argument(typed("models"), name, problem)
        return list(models.items())
    if isinstance(models, str) or not isinstance(models, Sequence):
        models = [models]
    return [(_own_name(model), model) for model in models]


def _own_name(model: ServedModel) -> str:
    if isinstance(model, Forecaster):
        return _folder_name(model.name)
    path = _as_path(model)
    return path.stem if path.suffix == _SUFFIX else path.name


def _folder_name(name: str) -> str:
    return _UNSAFE_IN_A_NAME.sub("-", name).strip(" .-") or "model"


def _digest_of_contents(data: bytes) -> str:
    """Of a zip file's members in order, or of any other data as it is. A regressor is a zip file within a model's."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
    except zipfile.BadZipFile:
        return hashlib.sha256(data).hexdigest()
    digest = hashlib.sha256()
    with archive:
        for name in archive.namelist():
            member = archive.read(name)
            if name == _SKOPS_INDEX:
                member = _SKOPS_ADDRESSES.sub(b"", member)
            digest.update(_digest_of_contents(member).encode())
    return digest.hexdigest()
