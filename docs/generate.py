"""Writes the parts of the manual that are made from the code. usage: python docs/generate.py

Each page keeps what stands above its MARK.
"""

import re
import types
import typing
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import griffe
from pydantic import BaseModel

import windahead
from windahead.features.formulas import FORMULAS
from windahead.forecasting.forecaster import Forecaster
from windahead.models.base import FittedModel
from windahead.models.registry import KINDS, model_class
from windahead.postprocess.chain import STEPS
from windahead.postprocess.step import Step

DOCS = Path(__file__).parent
MARK = "<!-- What follows is written by docs/generate.py. -->\n"
_SHOWN_MEMBERS = {  # of classes whose other members are for windahead itself
    "Forecaster": ["without", "skipped", "step_table", "feature_table", "own_code", "plot"],
    "Fleet": ["plot"],
}
_STARS = {griffe.ParameterKind.var_positional: "*"}
_PLAIN_TYPES = {str: "text", int: "integer", float: "number", bool: "true or false", type(None): "null"}


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = []
    for row in [headings, ["---"] * len(headings), *rows]:
        cells = [" ".join(cell.split()).replace("|", r"\|") for cell in row]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


# The Python reference


def reference() -> Iterator[str]:
    package = griffe.load("windahead", search_paths=[DOCS.parent / "src"], docstring_parser="google")
    public = [_definition(package, name) for name in sorted(windahead.__all__, key=str.lower)]
    yield "## Functions"
    for function in public:
        if function.is_function:
            yield from _described(function, f"### {function.name}")
    yield "## Classes"
    for kind in public:
        if kind.is_class:
            yield from _described(kind, f"### {kind.name}")
            for member in _members(kind):
                yield from _described(member, f"#### {kind.name}.{member.name}")


def _definition(package: griffe.Module, name: str) -> griffe.Object:
    home = getattr(windahead, name).__module__.removeprefix("windahead.")
    return package[f"{home}.{name}"]


def _members(kind: griffe.Class) -> list[griffe.Object]:
    if kind.name in _SHOWN_MEMBERS:
        return [kind[name] for name in _SHOWN_MEMBERS[kind.name]]
    return [member for name, member in kind.members.items() if not name.startswith("_") and member.docstring]


def _described(thing: griffe.Object, heading: str) -> Iterator[str]:
    yield heading
    defaults = {}
    if thing.is_function:
        yield f"`{_signature(thing)}`"
        defaults = {parameter.name: parameter.default for parameter in thing.parameters}
    for section in thing.docstring.parse(returns_multiple_items=False, returns_named_value=False, warnings=False):
        match section.kind.value:
            case "text":
                yield section.value
            case "parameters":
                rows = [(f"`{row.name}`", _code(defaults.get(row.name)), row.description) for row in section.value]
                yield table(["Argument", "Default", "Meaning"], rows)
            case "attributes":
                yield table(["Attribute", "Meaning"], [(f"`{row.name}`", row.description) for row in section.value])
            case "returns":
                yield f"**Returns:** {section.value[0].description}"
            case "raises":
                yield from (f"**Raises `{row.annotation}`:** {row.description}" for row in section.value)


def _signature(function: griffe.Function) -> str:
    """The arguments that may be given by position, and `...` for those that need their names."""
    given = [parameter for parameter in function.parameters if parameter.name != "self"]
    names = [_STARS.get(each.kind, "") + each.name for each in given if each.kind != griffe.ParameterKind.keyword_only]
    if len(names) < len(given):
        names.append("...")
    result = str(function.returns).strip("'")
    return f"{function.name}({', '.join(names)}) -> {result}"


def _code(value: object) -> str:
    return "" if value is None else f"`{value}`"


# The features


def features() -> Iterator[str]:
    for reads, title in {"timing": "The lead and the hour", "past": "The past", "weather": "The weather"}.items():
        rows = []
        for formula in FORMULAS.values():
            if formula.reads == reads:
                name = f"{formula.name}_X" if "{}" in formula.about else formula.name
                rows.append((f"`{name}`", formula.unit, formula.about.format("X")))
        yield f"### {title}"
        yield table(["Feature", "Unit", "What it is"], rows)


# The model file


def schema() -> Iterator[str]:
    parts: list[type[BaseModel]] = []  # records within records, in the order in which they are met
    yield "## The forecaster"
    yield _fields(Forecaster, parts)

    yield "## Models"
    yield "Each has its `kind`, and these fields."
    kinds_by_fields: dict[str, list[str]] = {}
    for kind in KINDS:
        kinds_by_fields.setdefault(_fields(model_class(kind), parts), []).append(kind)
    for fields, kinds in kinds_by_fields.items():
        yield f"### {', '.join(kinds)}"
        yield fields

    yield "## Steps"
    yield "Each has its `name`, and `on`, which is false if it is switched off. Some have more fields."
    for name, step in STEPS.items():
        if set(step.model_fields) > {"on"}:
            yield f"### {name}"
            yield _fields(step, parts, besides="on")

    yield "## Records"
    for part in parts:  # the list grows on the way
        yield f"### The record {_label(part)}"
        yield _fields(part, parts)


def _fields(record: type[BaseModel], parts: list[type[BaseModel]], besides: str = "") -> str:
    rows = []
    for name, field in record.model_fields.items():
        if name != besides:
            rows.append((f"`{name}`", _type(field.annotation, parts), field.description))
    return table(["Field", "Type", "Meaning"], rows)


def _type(annotation: typing.Any, parts: list[type[BaseModel]]) -> str:
    """In words. A record that is met for the first time joins `parts`."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return _type(arguments[0], parts)
    if origin in (typing.Union, types.UnionType):
        return " or ".join(_type(argument, parts) for argument in arguments)
    if origin in (list, tuple):
        return f"list of {_type(arguments[0], parts)}"
    if origin is dict:
        return f"{_type(arguments[1], parts)}, by name"
    if hasattr(annotation, "dim_str"):
        return f"array ({', '.join(annotation.dim_str.split())})"
    if annotation in (FittedModel, Step):
        return "[step](#steps)" if annotation is Step else "[model](#models)"
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        if annotation not in parts:
            parts.append(annotation)
        return f"[{_label(annotation)}](#the-record-{_label(annotation).replace(' ', '-')})"
    return _PLAIN_TYPES.get(annotation, "array" if getattr(annotation, "__name__", "") == "ndarray" else "value")


def _label(record: type) -> str:
    return " ".join(re.findall(r"[A-Z][a-z]*", record.__name__)).lower()


def pages() -> dict[Path, str]:
    """The whole text that each page should have."""
    texts = {}
    for name, paragraphs in {"reference.md": reference, "features.md": features, "model-file.md": schema}.items():
        written_by_hand, _ = (DOCS / name).read_text(encoding="utf-8").split(MARK)
        texts[DOCS / name] = written_by_hand + MARK + "".join(f"\n{paragraph}\n" for paragraph in paragraphs())
    return texts


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
