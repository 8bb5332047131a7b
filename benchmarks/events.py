"""Forecasts through planted events: declared ones, bad feeds and undeclared states.

docs/benchmarks.md gives the method, and planting.py the events.
"""

import argparse
import hashlib
import logging
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from cases import CASES
from measuring import WORK, show
from planting import KINDS, UNDECLARED, Copy, Event, Kind, Site, planted
from releases import Training, forecast, forecast_with
from robustness import option

import windahead
from windahead.clock import DAY, HOUR

DEFAULT_CASES = ["taiwan-4h", "longyuan-24h", "gefcom2012-48h"]
EARLIER_SPAN = 90 * DAY
JUST_AFTER = 2 * HOUR
ORIGINS = {"before": 2, "in": 6, "after": 2}  # for each event, evenly spread
# A state shows once it has moved the readings by this share of capacity, for this long in all.
SHOWS_BY, SHOWS_AFTER = 0.1, 3 * HOUR
MOST_OVER_CLEAN, MOST_OF_RELEASE = 1.1, 0.7  # the targets


class Trial:
    """One planted copy, with the origins to forecast from and the rows to score. Masks are by origin, lead and farm."""

    def __init__(self, copy: Copy, kind: Kind, horizon: int):
        self.copy = copy
        site = copy.site
        placed = [
            (origin, phase, event)
            for event in copy.events
            for phase, origins in _origins_of(event, kind, copy, horizon).items()
            for origin in origins
        ]
        placed.sort()
        self.events = len({event.start for _, _, event in placed})
        self.origins = np.array([origin for origin, _, _ in placed], int)
        self.phase = np.array([phase for _, phase, _ in placed], str)[:, None, None]
        times = self.origins[:, None] + np.arange(site.step, horizon + 1, site.step)
        self._index = site.index(times)
        self.is_touched = np.zeros((*times.shape, len(site.names)), bool)  # every lead of the event's farms
        self.is_during = self.is_touched.copy()
        for row, (_, _, event) in enumerate(placed):
            self.is_touched[row][:, event.farms] = True
            self.is_during[row][:, event.farms] = ((times[row] > event.start) & (times[row] <= event.end))[:, None]
        self.is_affected = np.where(self.phase == "before", self.is_during, self.is_touched)

    def with_the_plant(self, means: np.ndarray) -> np.ndarray:
        """A clean forecast with the true availability and limit applied."""
        return np.minimum(means * self.copy.scale[self._index], self.copy.limit[self._index])

    def errors(self, means: np.ndarray) -> np.ndarray:
        """As shares of capacity. NaN where there is no reading."""
        return (means - self.copy.truth[self._index]) / self.copy.site.capacity


def _origins_of(event: Event, kind: Kind, copy: Copy, horizon: int) -> dict[str, np.ndarray]:
    step = copy.site.step
    spans = {"in": (event.start + step, event.end)}
    if kind.is_foreseen:
        spans["before"] = (event.start - horizon // 2 // step * step, event.start)
    if kind.group != UNDECLARED:
        spans["after"] = (event.end + step, event.end + max(step, JUST_AFTER))
    elif not kind.is_foreseen:
        spans["in"] = (_shows_at(event, copy), event.end - step)
    return {
        phase: first + step * np.unique(np.linspace(0, (last - first) // step, ORIGINS[phase]).astype(int))
        for phase, (first, last) in spans.items()
        if first <= last
    }


def _shows_at(event: Event, copy: Copy) -> int:
    """When a state of one farm shows in its readings, or the event's end if it never does."""
    site = copy.site
    cells = site.cells(event)
    is_moved = np.abs(copy.truth[cells] - site.power[cells])[:, 0] >= SHOWS_BY * copy.capacity(event)
    has_shown = np.cumsum(is_moved) * site.step >= SHOWS_AFTER
    return int(site.times[cells[0]][has_shown.argmax()]) if has_shown.any() else event.end


def rmse(errors: list[np.ndarray], masks: list[np.ndarray]) -> float:
    chosen = np.concatenate([values[mask] for values, mask in zip(errors, masks, strict=True)])
    chosen = chosen[~np.isnan(chosen)]
    return float(np.sqrt(np.mean(chosen**2))) if len(chosen) else np.nan


def ratio(ours: list[np.ndarray], theirs: list[np.ndarray], masks: list[np.ndarray]) -> str:
    """Of two RMSEs. It is empty where there are no rows, or the second has no error."""
    divisor = rmse(theirs, masks)
    return f"{rmse(ours, masks) / divisor:.2f}" if divisor > 0 else ""


def digest(*folders: Path) -> str:
    """Changes with any Python file in them."""
    files = sorted(file for folder in folders for file in folder.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class Case:
    """A case's fleet, models and span."""

    def __init__(self, name: str, options: argparse.Namespace):
        self.name, self.options = name, options
        self.folder = options.fleets / name.partition("-")[0]
        self.site = Site(self.folder)
        first, last = (int(datetime.fromisoformat(option(name, edge)).timestamp()) for edge in ("from", "to"))
        self.first, self.last = (first - EARLIER_SPAN, first) if options.earlier else (first, last)
        self.training = self._training("model")
        if options.retrain:
            self.training.file.unlink(missing_ok=True)
        self.horizon = self.training.model().horizon * self.site.step

    def _training(self, label: str) -> Training:
        until = datetime.fromtimestamp(self.first, UTC)
        file = self.options.cache / f"{self.name}-{until:%Y%m%d}-{self.options.preset or 'default'}-{label}.windahead"
        return Training(self.folder, option(self.name, "horizon"), until.isoformat(), self.options.preset, file)

    def trials(self, kind: str) -> list[Trial]:
        """The same events whichever other kinds are run."""
        seeds = [[self.options.seed, number, *kind.encode()] for number in range(self.options.copies)]
        copies = [planted(self.site, KINDS[kind], self.first, self.last, np.random.default_rng(seed)) for seed in seeds]
        trials = [Trial(copy, KINDS[kind], self.horizon) for copy in copies]
        return [trial for trial in trials if trial.events]

    def _kept(self, work_out: Callable[[], np.ndarray], *keys: bytes) -> np.ndarray:
        file = self.options.cache / f"{self.name}-{hashlib.sha256(b''.join(keys)).hexdigest()[:16]}.npy"
        if not file.exists():
            np.save(file, work_out())
        return np.load(file)

    def clean_errors(self, trials: list[Trial]) -> list[np.ndarray]:
        """The forecasts are kept until the model or the package changes."""
        origins = np.unique(np.concatenate([trial.origins for trial in trials]))
        keys = self.training.file.read_bytes(), digest(Path(windahead.__file__).parent).encode(), origins.tobytes()
        means = self._kept(lambda: forecast(self.training, self.site.tables, origins), *keys)
        return [trial.errors(trial.with_the_plant(means[np.searchsorted(origins, trial.origins)])) for trial in trials]

    def release_errors(self, trial: Trial) -> np.ndarray:
        """The forecasts are kept until the release or the events change."""
        source, training = self.options.release, self._training("release")
        keys = training.file.name.encode(), digest(source).encode(), trial.origins.tobytes(), trial.copy.truth.tobytes()
        means = self._kept(lambda: forecast_with(source, training, trial.copy.tables(), trial.origins), *keys)
        return trial.errors(means)

    def row(self, kind: str) -> dict[str, object]:
        trials = self.trials(kind)
        row: dict[str, object] = {"Case": self.name, "Planted": kind, "Events": sum(trial.events for trial in trials)}
        if not trials:
            return row
        try:
            ours = [trial.errors(forecast(self.training, trial.copy.tables(), trial.origins)) for trial in trials]
        except windahead.InputError as error:
            return row | {"Met": f"refused: {error}"}
        compared = self._beside_release if KINDS[kind].group == UNDECLARED else self._beside_clean
        return row | compared(trials, ours)

    def _beside_clean(self, trials: list[Trial], ours: list[np.ndarray]) -> dict[str, object]:
        clean = self.clean_errors(trials)
        masks = [trial.is_affected for trial in trials]
        row = _verdict(ours, clean, masks, "Clean", MOST_OVER_CLEAN)
        for phase in ORIGINS:
            row[f"Made {phase}"] = ratio(ours, clean, [trial.is_affected & (trial.phase == phase) for trial in trials])
        if self.options.gaps:
            means = [forecast(self.training, trial.copy.tables_with_gaps(), trial.origins) for trial in trials]
            gaps = [trial.errors(trial.with_the_plant(mean)) for trial, mean in zip(trials, means, strict=True)]
            row["With gaps"] = ratio(gaps, clean, masks)
        return row

    def _beside_release(self, trials: list[Trial], ours: list[np.ndarray]) -> dict[str, object]:
        masks = [trial.is_during for trial in trials]
        if not self.options.release:
            return {"RMSE": f"{rmse(ours, masks):.4f}"}
        theirs = [self.release_errors(trial) for trial in trials]
        row = _verdict(ours, theirs, masks, "Release", MOST_OF_RELEASE)
        return row | {"With the hours after": ratio(ours, theirs, [trial.is_affected for trial in trials])}


def _verdict(ours: list, theirs: list, masks: list, heading: str, target: float) -> dict[str, object]:
    our_rmse, their_rmse = rmse(ours, masks), rmse(theirs, masks)
    return {
        "RMSE": f"{our_rmse:.4f}",
        heading: f"{their_rmse:.4f}",
        "Ratio": ratio(ours, theirs, masks),
        "Met": "yes" if our_rmse <= target * their_rmse else "no",
    }


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("run events", description=__doc__)
    add = parser.add_argument
    add("fleets", type=Path, help="holds the fleet folders that docs/benchmarks.md lists")
    add("cases", nargs="*", default=DEFAULT_CASES, help=f"of {', '.join(CASES)}")
    add("--release", type=Path, help="the src folder of release 0.2.0, to compare undeclared states with")
    add("--kinds", default=",".join(KINDS), help="some of %(default)s; or the groups declared, bad-feed, undeclared")
    add("--copies", type=int, default=3, help="of the fleet for each kind, each with an event a week (%(default)s)")
    add("--seed", type=int, default=0, help="of the events")
    add("--earlier", action="store_true", help="plant in the 90 days before the test period, and train before those")
    add("--gaps", action="store_true", help="also forecast with what the events hid or spoiled left out")
    add("--preset", help="of the models, such as fast")
    add("--cache", type=Path, default=WORK / "events", help="the folder that keeps models and forecasts")
    add("--retrain", action="store_true", help="train today's model again, as after a change to training")
    options = parser.parse_intermixed_args()
    asked = options.kinds.split(",")
    groups = {name: kind.group.replace(" ", "-") for name, kind in KINDS.items()}
    if unknown := (set(asked) - {*groups, *groups.values()}) | (set(options.cases) - set(CASES)):
        parser.error(f"there is no {', '.join(sorted(unknown))}")
    if options.release and not (options.release / "windahead").is_dir():
        parser.error(f"{options.release} does not hold the package windahead")
    options.kinds = [name for name, group in groups.items() if name in asked or group in asked]
    return options


def main() -> None:
    options = arguments()
    options.cache.mkdir(parents=True, exist_ok=True)
    logging.disable(logging.WARNING)  # the planted feeds would draw many
    tables: dict[str, list] = {"events-beside-clean": [], "events-beside-release": []}
    for name in options.cases:
        case = Case(name, options)
        for kind in options.kinds:
            if "weather" in case.site.tables or not KINDS[kind].needs_weather:
                beside = "release" if KINDS[kind].group == UNDECLARED else "clean"
                tables[f"events-beside-{beside}"].append(case.row(kind))
    for title, rows in tables.items():
        if rows:
            show(rows, title)


if __name__ == "__main__":
    main()
