"""One import: read the files, work out the fleet as it would be, check that, and only then store it."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from windahead import clock
from windahead.errors import InputError, some
from windahead.io import steps
from windahead.io.config import zone_label
from windahead.io.exports.options import Doubt, Options, Questions
from windahead.io.exports.reading import Reading
from windahead.io.ledger import checks, describing, facts, merge, recall, turbines
from windahead.io.ledger.counts import Counts, count_changes
from windahead.io.ledger.draft import Draft
from windahead.io.ledger.entries import Entry, Fact, Part
from windahead.io.ledger.opening import changing
from windahead.io.ledger.overlay import ORDER, overlaid
from windahead.io.ledger.parts import describe, without_repeats
from windahead.io.ledger.sources import Source, find_sources, is_imported, read_sources
from windahead.io.schema import MEASUREMENTS, OUTAGES, PLAIN_SOURCE, TURBINES, WEATHER
from windahead.io.sheets import ROW, per_distinct
from windahead.io.tables import FARM, FILE, Table, name_key
from windahead.progress import log


@dataclass(frozen=True)
class Imported:
    """What an import did. `number` is its entry in the ledger, or None if it had nothing new.

    `readings` say how each file was read, and `rows` are what was read, with times in seconds since 1970. `replaced`
    has the numbers of imports whose reading of these files no longer counts, and `skipped` the files that were there
    already. `facts` are the values that it wrote into the farms table and fleet.toml.
    """

    table: str
    number: int | None = None
    readings: list[Reading] = field(default_factory=list)
    rows: pl.DataFrame = field(default_factory=pl.DataFrame)
    counts: Counts = field(default_factory=Counts)
    replaced: list[int] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)

    @property
    def changed(self) -> bool:
        return self.number is not None


def import_exports(paths: list[Path], folder: Path, given: Options, command: str) -> Imported:
    """`command` is what the user typed, for a question to repeat with the missing options."""
    found = find_sources(paths)
    with changing(folder) as draft:
        standing = draft.ledger.standing()
        skipped = [source.path for source in found if is_imported(source, given, standing, draft)]
        sources = [source for source in found if source.path not in skipped]
        if not sources:
            return Imported(next(part.table for part in standing if part.digest == found[0].digest), skipped=skipped)
        read_sources(sources, given, draft)
        return _Import(draft, sources, given, command).run(skipped)


class _Import:
    """The steps after reading. Each changes only the draft, which the last one commits."""

    def __init__(self, draft: Draft, sources: list[Source], given: Options, command: str):
        self.draft, self.sources, self.given, self.command = draft, sources, given, command
        self.exports = [export for source in sources for export in source.exports]
        self.readings = [reading for source in sources for reading in source.readings if reading]
        self.options = self.exports[0].options
        self.table = self.options.table
        self.number = len(draft.ledger.entries) + 1
        self.questions = Questions(
            {option: why for export in reversed(self.exports) for option, why in export.questions.open.items()}
        )
        self.notices = [notice for export in self.exports for notice in export.notices]
        if len({export.options.table for export in self.exports}) > 1:
            raise InputError("These files are for different tables. Import one table at a time.")

    def run(self, skipped: list[Path]) -> Imported:
        draft = self.draft
        rows = self._named_rows()
        described = self._described_farms(rows)
        self._ask_weather_delay(rows)
        self.questions.settle(self.command)
        assert rows is not None

        stated = facts.state_farms(draft, described)
        resized = {str(fact.farm) for fact in stated if fact.key == "capacity_mw" and fact.was is not None}
        rows = self._screened(rows)
        parts, replaced = self._parts(rows)
        leaving = [part for part in draft.ledger.standing() if part.id in {old.id for old in replaced}]
        staying = [part for part in draft.ledger.standing() if part.id not in {old.id for old in replaced}]
        stated += self._state_settings(rows, replaced)
        stated_anew = [fact for fact in stated if fact.value != fact.was]
        if not parts and not stated_anew:
            return Imported(
                self.table, None, self.readings, _shown(rows), Counts(unchanged=rows.height), skipped=skipped
            )

        replaces = [part.id for part in replaced]
        entry = Entry(
            number=self.number,
            imported_at=clock.now(),
            table=self.table,
            options=self.given.as_typed(),
            parts=parts,
            replaces=replaces,
            facts=stated,
        )
        history = self._history()
        draft.ledger.entries.append(entry)
        self._check_turbines(rows, parts, staying)
        if leaving:
            facts.tidy(draft)
        merged = merge.merge_changed(draft, parts + leaving, resized).get(self.table)
        first_order = len(draft.ledger.standing(self.table)) - len(parts)
        if self.table == MEASUREMENTS.name and parts and merged and merged.after is not None:
            self._check_readings(
                rows, merged.after.filter(pl.col(ORDER) >= first_order), history, parts, staying, leaving
            )
        self.questions.settle(self.command)

        counts = count_changes(draft, self.table, merged, rows, first_order)
        draft.commit()
        for notice in self.notices:
            log.warning(notice)
        numbers = sorted({draft.ledger.entry_of(part).number for part in leaving})
        return Imported(self.table, self.number, self.readings, _shown(rows), counts, numbers, skipped, stated_anew)

    def _doubt(self, doubt: Doubt, why: str | None) -> None:
        if why and doubt not in self.given.confirm:
            self.questions.ask(f"--confirm {doubt}", why)

    def _named_rows(self) -> pl.DataFrame | None:
        """All the readings' rows, with FILE as the reading's number, and names as the fleet spells them."""
        if not self.readings:
            return None
        numbered = [
            reading.rows.with_columns(pl.lit(number, pl.Int32).alias(FILE))
            for number, reading in enumerate(self.readings)
        ]
        rows = pl.concat(numbered, how="diagonal_relaxed")
        self._farms: dict[str, str] = {}
        self._turbines = {
            (farm, name_key(name)): name
            for farm, names in turbines.known_turbines(self.draft, self.draft.ledger.standing()).items()
            for name in names
        }
        spellings = {name: self._farm(name) for name in rows["farm"].unique(maintain_order=True)}
        if any(name != spelled for name, spelled in spellings.items()):
            rows = rows.with_columns(pl.col("farm").replace(spellings))
        if "turbine" in rows.columns:
            names = rows.select("farm", "turbine").drop_nulls().unique(maintain_order=True)
            names = names.with_columns(
                spelled=pl.Series([self._turbine(*row) for row in names.rows()], dtype=pl.String)
            )
            rows = (
                rows.join(names, on=["farm", "turbine"], how="left", maintain_order="left")
                .with_columns(turbine="spelled")
                .drop("spelled")
            )
        if "source" in rows.columns:
            rows = rows.with_columns(pl.col("source").str.to_lowercase())
        return rows

    def _farm(self, name: str) -> str:
        farm = self.draft.farm(name)
        return self._farms.setdefault(name_key(farm), farm)

    def _turbine(self, farm: str, name: str) -> str:
        return self._turbines.setdefault((farm, name_key(name)), name)

    def _described_farms(self, rows: pl.DataFrame | None) -> describing.Described:
        if rows is None:
            names = list(
                {
                    name_key(farm): self.draft.farm(farm) for export in self.exports if (farm := export.options.farm)
                }.values()
            )
        else:
            names = list(self._farms.values())
        described = describing.from_options(names, self.given, self.draft)
        if rows is not None and "time" not in rows.columns:
            rows = without_repeats(self._table(rows), "UTC", []) if self.table != OUTAGES.name else rows
            for farm, cells in describing.from_table(self.table, rows, self.draft).items():
                described[farm] = cells | described[farm]
        if rows is not None or self.table != TURBINES.name:
            describing.ask_capacities(described, self.given, self.draft, self.questions)
        return described

    def _sources_without_arrivals(self, rows: pl.DataFrame | None) -> list[str]:
        """The weather sources with runs that do not say when they arrived."""
        if rows is None or self.table != WEATHER.name or "issued_at" not in rows.columns:
            return []
        runs = rows.filter(pl.col("issued_at").is_not_null(), pl.coalesce("^received_at$", None).is_null())
        return (
            runs.select(pl.coalesce("^source$", pl.lit(PLAIN_SOURCE)).unique(maintain_order=True))[:, 0].to_list()
            if runs.height
            else []
        )

    def _ask_weather_delay(self, rows: pl.DataFrame | None) -> None:
        unstated = [
            source for source in self._sources_without_arrivals(rows) if self.draft.config.stated_delay(source) is None
        ]
        if unstated and self.given.weather_delay is None:
            self.questions.ask(
                "--weather-delay DURATION",
                f"how long after its issue time a run of '{unstated[0]}' reaches you. Global models take 4h to 7h, and too "
                "short a delay lets backtests see the future. Give 0m if the issue time is when it arrived.",
            )

    def _table(self, rows: pl.DataFrame) -> Table:
        return Table([reading.name for reading in self.readings], rows)

    def _screened(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Refuse what is impossible, and merge repeated rows."""
        farms = self.draft.farms
        positions = {name: index for index, name in enumerate(farms["farm"])}
        index = per_distinct(rows["farm"], lambda names: pl.Series([positions[name] for name in names], dtype=pl.Int32))
        if self.table in merge.MERGED_TABLES:
            rows = rows.with_columns(pl.selectors.float().cast(pl.Float32))
        table = self._table(rows.with_columns(index.alias(FARM)))
        zone = self.readings[0].zone or self.draft.config.timezone or "UTC"
        if self.table == TURBINES.name and (unrated := (rows["capacity_mw"].fill_null(0) <= 0).arg_true()).len():
            raise InputError(f"{table.place(unrated[0])}: the turbine has no rating above zero. Fill it in.")
        if "time" in rows.columns:
            checks.refuse_impossible(table, farms["capacity_mw"].to_numpy(), self.notices)
            steps.refuse_stray_years(table, rows["time"].to_numpy(), zone)
        return without_repeats(table, zone, self.notices)

    def _parts(self, rows: pl.DataFrame) -> tuple[list[Part], list[Part]]:
        """A part for each file that says something new, and the earlier readings of those files, which they replace."""
        earlier = [part for entry in self.draft.ledger.not_undone for part in entry.parts]
        standing = {part.id for part in self.draft.ledger.standing()}
        by_reading = {(0,): rows} if len(self.readings) == 1 else rows.partition_by(FILE, as_dict=True)
        parts, replaced, first = list[Part](), list[Part](), 0
        for source in self.sources:
            numbers, first = range(first, first + len(source.exports)), first + len(source.exports)
            sheets = [_shown(by_reading[number,]) for number in numbers if (number,) in by_reading]
            if not sheets:
                continue
            own = overlaid(sheets)
            own = own.drop("turbine") if "turbine" in own.columns and not own["turbine"].count() else own
            part = self._part(source, own, f"{self.number}-{len(parts) + 1}")
            same_file = [old for old in earlier if self._is_same_reading(part, old)]
            if not any(old.id in standing and self._says_the_same(old, own) for old in same_file):
                self.draft.put(part.file, own)
                parts.append(part)
                replaced += same_file
        return parts, replaced

    def _says_the_same(self, old: Part, rows: pl.DataFrame) -> bool:
        """Whether an earlier reading has these rows, and no option is meant to correct what it stated for the fleet."""
        stated = {fact.key.partition(".")[0].removeprefix("weather_") for fact in self.draft.ledger.entry_of(old).facts}
        typed = self.given.model_dump(exclude_unset=True)
        corrections = [
            name for name in typed if name.removeprefix("weather_") in stated and typed[name] != old.typed.get(name)
        ]
        return not corrections and self.draft.rows_of(old).equals(rows)

    def _part(self, source: Source, rows: pl.DataFrame, part_id: str) -> Part:
        readings = [reading for reading in source.readings if reading]
        named = [(self._farm(farm), name) for reading in readings for farm, name in reading.turbines]
        part = describe(
            part_id,
            self.table,
            source.path.resolve(),
            source.digest,
            rows,
            [(farm, self._turbine(farm, name)) for farm, name in named],
        )
        part.typed = self.given.model_dump(exclude_unset=True)
        part.recipes = list(
            {json.dumps(recipe.headings): recipe for recipe in map(recall.recipe_of, source.exports)}.values()
        )
        part.selection = json.dumps([reading.selection for reading in readings], ensure_ascii=False)
        return part

    def _is_same_reading(self, new: Part, old: Part) -> bool:
        """Whether a part reads again what another read. One file may also be imported once for each farm in it."""
        if (new.digest, new.table) != (old.digest, old.table):
            return False

        def series(part: Part) -> set[tuple[str, str | None]]:
            return {(self.draft.farm(farm), name) for farm in part.farms for name in part.turbines.get(farm, [None])}

        return bool(series(new) & series(old)) or (new.path, new.selection) == (old.path, old.selection)

    def _state_settings(self, rows: pl.DataFrame, replaced: list[Part]) -> list[Fact]:
        draft, stated = self.draft, list[Fact]()
        if self.table == MEASUREMENTS.name:
            zone = self.options.timezone
            if zone and (draft.config.timezone is None or facts.was_stated_by(draft, "timezone", replaced)):
                stated += facts.state(draft, "timezone", zone_label(zone))
            is_open = facts.is_step_open(draft, replaced)
            stated += facts.state_grid(draft, replaced, rows, (self.options if is_open else self.given).seconds("step"))
        elif self.table == WEATHER.name:
            held = draft.config.weather_known_ahead
            wanted = (self.options if held is None else self.given).seconds("known_ahead")
            stated += facts.state_duration(draft, replaced, "weather_known_ahead", held, wanted, "--known-ahead")
            for source in self._sources_without_arrivals(rows):
                held, wanted = draft.config.stated_delay(source), self.given.seconds("weather_delay")
                stated += facts.state_duration(
                    draft, replaced, f"weather_delay.{source}", held, wanted, "--weather-delay"
                )
        return stated

    def _history(self) -> pl.DataFrame | None:
        """The farms' readings before this import, at the ends of their intervals."""
        if self.table != MEASUREMENTS.name:
            return None
        layers = [
            rows.select("time", "farm", "power_mw")
            for rows in (merge.own_final_readings(self.draft), merge.imported_rows(self.draft, self.table))
            if rows is not None
        ]
        return overlaid(layers) if layers else None

    def _check_turbines(self, rows: pl.DataFrame, parts: list[Part], staying: list[Part]) -> None:
        draft = self.draft
        known = turbines.known_turbines(draft, staying)
        if self.table == OUTAGES.name:
            for farm, names in {farm: names for part in parts for farm, names in part.turbines.items()}.items():
                self._check_stopped(
                    farm, [name for name in names if name not in known.get(farm, [])], known.get(farm, [])
                )
        if self.table != MEASUREMENTS.name:
            return
        for farm, names in turbines.known_turbines(draft, parts).items():
            own = rows.filter(farm=farm).drop_nulls("turbine")
            is_listed = bool(turbines.stated_ratings(draft, farm))
            self._doubt("turbines", checks.doubtful_turbines(farm, own, names, known.get(farm, []), is_listed))
            self._doubt("values", checks.too_many_megawatts(farm, own, draft.capacities()[farm]))
            if farm in known and (added := [name for name in names if name not in known[farm]]):
                self.notices.append(
                    f"'{farm}' now has {len(known[farm]) + len(added)} turbines. New: {some(added, 20)}."
                )
            reporting = set(own.drop_nulls("power_mw")["turbine"].unique())
            if silent := [name for name in dict.fromkeys([*known.get(farm, []), *names]) if name not in reporting]:
                self.notices.append(
                    f"'{farm}': this import has no power for {some(silent, 20)}. Where a turbine has no reading the others "
                    "are scaled up for it, or, if it has never reported, it counts as unavailable."
                )

    def _check_stopped(self, farm: str, unknown: list[str], known: list[str]) -> None:
        """The outage of a turbine needs its rating."""
        if unknown and self.options.rating is None:
            others = f" If it is one of {some(known, 8)}, give --turbine NAME in place of this." if known else ""
            self.questions.ask(
                "--rating MW",
                f"the rating of the turbine {some(unknown)}, which '{farm}' does not list. Or first import --table turbines.{others}",
            )

    def _check_readings(
        self,
        rows: pl.DataFrame,
        new: pl.DataFrame,
        history: pl.DataFrame | None,
        parts: list[Part],
        staying: list[Part],
        leaving: list[Part],
    ) -> None:
        """`rows` are as they were read, and `new` as they would be stored for the farms."""
        draft, capacities, step = self.draft, self.draft.capacities(), self.draft.ledger.step or 0
        if not new["power_mw"].count() and "turbine" not in rows.columns:
            self.notices.append(
                f"These readings cover no step of {clock.spell(step)} by more than half, so they add nothing yet."
            )
        self._doubt("values", checks.doubtful_values(new, None if leaving else history, capacities))
        # A second reading of a file is meant to change what the first gave.
        corrected = list({draft.farm(farm) for part in leaving for farm in part.farms})
        by_turbine = set(
            turbines.known_turbines(draft, [part for part in staying if part.table == MEASUREMENTS.name])
        ) & set(turbines.known_turbines(draft, parts))
        if history is not None:
            metered = new.filter(~pl.col("farm").is_in([*corrected, *by_turbine]))
            self._doubt("overwrite", checks.rewritten_history(metered, history, capacities, step))
        if farms := by_turbine.difference(
            corrected
        ):  # one more turbine changes every sum, so turbines are compared singly
            layers = merge.layers_of(
                draft, self.table, merge.Scope(frozenset(farms)), frozenset(part.id for part in parts)
            )
            if layers := [layer for layer in layers if "turbine" in layer.columns]:
                self._doubt("overwrite", checks.rewritten_history(rows, overlaid(layers), capacities, step))


def _shown(rows: pl.DataFrame) -> pl.DataFrame:
    """Without the columns that only say where a row came from."""
    return rows.drop(ROW, FILE, FARM, strict=False)
