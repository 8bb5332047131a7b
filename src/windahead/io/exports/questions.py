"""What the importer asks when files leave something open, in the words of its caller: Python or the command line."""

import shlex
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from windahead.errors import InputError, flags_in_use, typed
from windahead.io.exports.options import Doubt, Options

_FLAGS_TO_CHOOSE_FROM = {  # for the options that are true or false
    "day_first": "--day-first|--month-first",
    "year_first": "--year-first|--day-first|--month-first",
    "counter": "--counter|--no-counter",
}
_TRUE_OR_FALSE = "TRUE_OR_FALSE"  # `True|False` would run as it is pasted, and mean True


def is_python_calling() -> bool:
    return flags_in_use() is None


def quoted(text: str) -> str:
    """A value as the caller must type it."""
    return repr(text) if is_python_calling() else shlex.quote(text)


def options_named(*names: str, last: str = "and") -> str:
    """Options within a sentence: `--power and --where`, or for Python `the options power and where`."""
    *others, final = map(typed, names)
    listed = f"{', '.join(others)} {last} {final}" if others else final
    if not is_python_calling():
        return listed
    return f"the options {listed}" if others and last == "and" else f"the option {listed}"


@dataclass(frozen=True)
class Answer:
    """The option that would answer a question, by its name in Python. It prints as the caller would type it.

    `values` are ready, like `turbines`, or show what to fill in, like `ZONE` or `start|end`. An option that is true or
    false has none.
    """

    option: str
    values: tuple[str, ...] = ()

    def __str__(self) -> str:
        if is_python_calling():
            return _keyword(self.option, list(self.values))
        if not self.values:
            return _FLAGS_TO_CHOOSE_FROM[self.option]
        # Only a value like `Hill Top=MW` holds words from the user's files.
        values = [shlex.quote(value) if "=" in value else value for value in self.values]
        return " ".join(typed(self.option, value) for value in values)


def _keyword(option: str, value: object) -> str:
    """A keyword argument. A list of one value is given bare, and an empty one stands for a choice of true or false."""
    if value == []:
        return f"{option}={_TRUE_OR_FALSE}"
    if isinstance(value, list) and len(value) == 1:
        return typed(option, value[0])
    return typed(option, value)


@dataclass(frozen=True)
class ImportCall:
    """An import as the user asked for it."""

    paths: list[Path]
    into: str
    options: Options

    def repeated_with(self, answers: Iterable[Answer]) -> str:
        """The same import with more options, ready to be pasted where it was typed."""
        return self._as_python(answers) if is_python_calling() else self._as_command(answers)

    def _as_command(self, answers: Iterable[Answer]) -> str:
        command = shlex.join(["windahead", "import", *map(str, self.paths), "--into", self.into])
        parts = [command, self.options.as_flags(), *map(str, answers)]
        return " ".join(part for part in parts if part)

    def _as_python(self, answers: Iterable[Answer]) -> str:
        """Python takes each keyword only once, so an answer joins the list that its option has, or replaces a value."""
        values = self.options.model_dump(exclude_unset=True, exclude_none=True)
        for answer in answers:
            takes_several = isinstance(getattr(self.options, answer.option), list)
            earlier = values.get(answer.option, []) if takes_several else []
            values[answer.option] = [*earlier, *answer.values]
        keywords = [_keyword(option, value) for option, value in values.items()]
        names = [str(path) for path in self.paths]
        paths = names[0] if len(names) == 1 else names
        return f"windahead.import_files({', '.join([repr(paths), repr(self.into), *keywords])})"


@dataclass
class Questions:
    """What files leave open, gathered so that one message can ask it all.

    `confirmed` are the doubts that the user has waved aside, and `open` has the reason for each answer that is needed.
    """

    confirmed: Collection[Doubt]
    open: dict[Answer, str] = field(default_factory=dict)

    def ask(self, answer: Answer, why: str) -> None:
        self.open.setdefault(answer, why)

    def doubt(self, doubt: Doubt, why: str | None) -> None:
        """Ask the user to confirm something, if there is a reason `why` and that is not done."""
        if why and doubt not in self.confirmed:
            self.ask(Answer("confirm", (doubt,)), why)

    def settle(self, call: ImportCall, file: Path | None) -> None:
        """Raise the message, if anything is open. `file` is the import's file, if it has only one."""
        if not self.open:
            return
        reasons = "".join(f"\n  {answer}: {why}" for answer, why in self.open.items())
        message = f"Nothing was imported. Some things must be told:{reasons}\nTry:\n  {call.repeated_with(self.open)}"
        first = next(iter(self.open))
        raise InputError(message, file=file, argument=typed(first.option))
