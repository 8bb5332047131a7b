"""Whose each value is: which farm's, and which turbine's."""

from dataclasses import dataclass, field

import polars as pl

from windahead.errors import some
from windahead.io import units
from windahead.io.exports.columns import Columns
from windahead.io.exports.export import plain_name
from windahead.io.exports.header import is_clock, is_date, is_number
from windahead.io.exports.layout import Layout
from windahead.io.exports.questions import Answer, options_named
from windahead.io.schema import FARMS, MEASUREMENTS, OUTAGES
from windahead.io.tables import name_key

_WHOSE_COLUMNS = Answer("columns", ("farms|turbines",))


@dataclass
class Owners:
    """`constant` holds the names that are the same in every row. `by_heading` is set if each column is one's own."""

    constant: dict[str, str] = field(default_factory=dict)
    by_heading: str | None = None  # "farm" or "turbine"


def choose_owners(columns: Columns, layout: Layout) -> Owners:
    """From a column, the headings, the name of the file or its sheet, the title, or the options."""
    export = columns.export
    options = export.options
    owners = Owners()
    if export.schema is FARMS:
        return owners
    if options.source and not layout.has("source"):
        owners.constant["source"] = options.source
    if options.files:
        owners.constant[options.files.removesuffix("s")] = plain_name(export.path.stem) or export.path.stem
    if options.sheets and export.cells.tab:
        owners.constant[options.sheets.removesuffix("s")] = export.cells.tab.strip()
    owners.by_heading = _by_heading(columns, layout)

    def is_open(owner: str) -> bool:
        return not (layout.has(owner) or owner in owners.constant or owners.by_heading == owner)

    turbine = _turbine(columns, is_open("turbine")) if export.schema in (MEASUREMENTS, OUTAGES) else None
    if turbine:
        owners.constant["turbine"] = turbine
    if layout.has("farm") and options.farm:
        _rename_or_pick(columns, layout, owners)
    elif is_open("farm"):
        farm = _farm(columns, layout, owners)
        if farm:
            owners.constant["farm"] = farm
        elif _WHOSE_COLUMNS not in export.questions.open:
            _ask_farm(columns)
    return owners


def _by_heading(columns: Columns, layout: Layout) -> str | None:
    export = columns.export
    if layout.time and layout.time.across:
        return None
    if export.options.columns:
        return export.options.columns.removesuffix("s")
    several = next((indices for indices in layout.values.values() if len(indices) > 1), [])
    names = [columns.name(index) for index in layout.values.get("power_mw", several)]
    names = [name for name in names if not units.is_total(name)]
    if names and all(map(export.fleet.farm, names)) and not export.given.farm and not layout.has("farm"):
        return "farm"
    if several:
        export.questions.ask(_WHOSE_COLUMNS, f"{export.name} has several columns for one quantity.")
    return None


def _turbine(columns: Columns, is_open: bool) -> str | None:
    export = columns.export
    if export.given.turbine or not is_open:
        return export.given.turbine
    return export.options.turbine or export.preamble.turbine


def _farm(columns: Columns, layout: Layout, owners: Owners) -> str | None:
    """For a file without a column of farms. Its title counts for more than a recalled option."""
    export = columns.export
    titled = export.preamble.farm
    export.called = titled
    if export.given.farm:
        return export.given.farm
    if titled and export.fleet.farm(titled):
        return titled
    if export.options.farm and titled == export.called_before:
        return export.options.farm
    if export.schema is not OUTAGES:
        return None
    if "turbine" in owners.constant:
        turbines = [owners.constant["turbine"]]
    elif layout.has("turbine"):
        turbines = columns.texts(layout.labels["turbine"]).to_list()
    else:
        return None
    keys = set(map(name_key, turbines))
    homes = [farm for farm, known in export.fleet.turbines.items() if keys.intersection(map(name_key, known))]
    return export.fleet.farm(homes[0]) if len(homes) == 1 else None


def _rename_or_pick(columns: Columns, layout: Layout, owners: Owners) -> None:
    """The option `farm` names the only farm of a file, or picks one of several."""
    export = columns.export
    index = layout.labels["farm"]
    farm = str(export.options.farm)
    heading = columns.headings[index]
    cells = export.cells.columns
    rows_of_data = cells.filter(pl.sum_horizontal(pl.all().is_not_null()) > 1)  # a note has only one cell
    found = (name.strip() for name in rows_of_data[:, index].cast(pl.String).drop_nulls().unique(maintain_order=True))
    names = {name_key(name): name for name in found if name not in ("", heading) and not units.is_total(name)}
    ours = [name for name in names.values() if name_key(export.fleet.farm(name) or name) == name_key(farm)]

    if ours or index in layout.filters:
        others = [name for name in names.values() if name not in ours]
        if others and index not in layout.filters:
            export.notices.append(f"{export.name}: only the rows of {farm} are read, and not those of {some(others)}.")
        layout.filters.setdefault(index, ours)
    elif len(names) > 1 and not layout.filters:
        listed = some(sorted(names.values()))
        why = f"{export.name} has several farms, and {options_named('farm')} is none of them: {listed}."
        export.ask("where", f"{heading or index + 1}=VALUE", why)
    elif len(names) == 1:
        (name,) = names.values()
        export.called = name
        if not export.given.farm and name != export.called_before:
            return  # the file is about another farm than the last, so its own name for it counts
    del layout.labels["farm"]
    owners.constant["farm"] = farm


def _ask_farm(columns: Columns) -> None:
    def is_name(cell: str) -> bool:
        return not (is_number(cell) or is_date(cell) or is_clock(cell))

    export = columns.export
    why = f"{export.name} does not say which farm it is for."
    if export.fleet.farms:
        why += f" The fleet has {some(export.fleet.farms)}."
    naming = [
        index for index in columns.free() if len(set(columns.samples[index])) > 1 and columns.mostly(index, is_name)
    ]
    if naming:
        why += (
            f" Or give {options_named('farm_column', 'turbine_column', last='or')}, if one of these names them: "
            f"{some(map(columns.label, naming))}."
        )
    export.ask("farm", "NAME", why)
