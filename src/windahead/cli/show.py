"""Results for a terminal. Heavy libraries are imported where they are used, to keep --help quick."""

import logging
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

    from windahead.evaluation.backtest import Backtest
    from windahead.evaluation.health import Health
    from windahead.evaluation.papers.claims import Reproduction
    from windahead.evaluation.tuning import Tuning
    from windahead.forecasting.forecaster import Forecaster
    from windahead.frames import FeatureTable

# So that a result fits on a screen. The files hold the rest.
_MOST_ROWS = 10  # of warnings, of ramps and of trials
_MOST_CLUSTERS = 10  # columns of memberships
_MOST_FINDINGS = 5  # of one kind
_FORECAST_PARTS = 6  # a forecast is shown at its first lead, and at the end of each sixth of its horizon

_SUMMARY_COLUMNS = {  # each with its heading and its digits
    "farm_rmse": ("farm\nRMSE", 2),
    "farm_pinball": ("farm\npinball", 2),
    "farm_coverage80": ("farm\ncover", 0),
    "farm_skill": ("farm\nskill", 1),
    "total_rmse": ("total\nRMSE", 2),
    "total_coverage80": ("total\ncover", 0),
    "total_skill": ("total\nskill", 1),
}


class Notices(logging.Handler):
    """Prints each notice once, to whatever standard error is at the time, since progress bars replace it."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if message in self.said:
            return
        self.said.add(message)
        is_warning = record.levelno > logging.INFO
        print(f"Note: {message}" if is_warning else message, file=sys.stderr)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]], labels: int = 1) -> None:
    """Print a table. The first `labels` columns are text, and the rest are figures."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, padding=0)
    for index, name in enumerate(header):
        shown.add_column(name, justify="left" if index < labels else "right", overflow="fold")
    for row in rows:
        shown.add_row(*map(str, row))
    print(title)
    Console(markup=False, emoji=False, highlight=False).print(shown)


def percent(share: float | None, digits: int = 2) -> str:
    """A share in %, without the sign. None is blank."""
    return "" if share is None else f"{100 * share:.{digits}f}"


def _labelled(text: str, simulated: bool) -> str:
    return f"Simulated fleet. {text}" if simulated else text


def _is_simulated(rows: "pl.DataFrame") -> bool:
    return "simulated" in rows.columns


def _span(result: "Backtest") -> str:
    return f"Simulated fleet: {result.span}" if result.fleet.simulated else result.span


def backtest(result: "Backtest", folder: Path) -> None:
    rows = []
    for model in result.summary.to_dicts():
        figures = [percent(model[column], digits) for column, (_, digits) in _SUMMARY_COLUMNS.items()]
        rows.append([model["model"], *figures])
    headings = [heading for heading, _ in _SUMMARY_COLUMNS.values()]
    legend = "Errors in % of capacity; cover of the 80% interval and skill against persistence in %."
    table(f"{_span(result)}\n{legend}", ["\nmodel", *headings], rows)

    if result.procedure.gate:
        costs = result.judgements["costs"].filter(level="total").select("model", "schedule_cost", "mean_cost")
        for name, schedule_cost, mean_cost in costs.rows():
            print(f"{name}: deviations cost {schedule_cost:,.0f}, and {mean_cost:,.0f} if the mean is scheduled.")
    if result.notices.height:
        print(f"Notices: {folder / 'notices.csv'} ({', '.join(result.notices['kind'].unique().sort())})")
    print(f"Report: {folder / 'report.html'}")


def trained(model: "Forecaster", path: Path) -> None:
    from windahead import clock

    farms = "farms" if len(model.farms) > 1 else "farm"
    if model.simulated:
        farms = f"simulated {farms}"
    reach = f"{clock.spell(model.horizon * model.step)} ahead in steps of {clock.spell(model.step)}"
    weather = "with weather" if model.weather else "without weather"
    until = clock.show(model.until)
    print(f"Trained {model.name} on {len(model.farms)} {farms}, {reach}, {weather}, on data up to {until}.")
    print(f"Model: {path}")


def forecast(forecasts: "pl.DataFrame", path: Path) -> None:
    """The total's mean, and its lowest, middle and highest quantile, at a few leads."""
    total = forecasts.filter(level="total")
    quantiles = [name for name in total.columns if re.match(r"q\d", name)]
    low_middle_high = [quantiles[0], quantiles[len(quantiles) // 2], quantiles[-1]]
    columns = ["mean_mw", *dict.fromkeys(low_middle_high)]
    places = {max(0, total.height * part // _FORECAST_PARTS - 1) for part in range(_FORECAST_PARTS + 1)}

    rows = []
    for lead in total[sorted(places)].to_dicts():
        figures = [f"{lead[column]:,.2f}" for column in columns]
        rows.append([f"{lead['time']:%Y-%m-%d %H:%M}", *figures])
    what = "Simulated total" if _is_simulated(total) else "Total"
    table(f"{what} in MW, from {total['origin'][0]:%Y-%m-%d %H:%M %Z}:", ["time", *columns], rows)
    print(f"Forecast: {path} ({forecasts.height:,} rows)")


def schedule(rows: "pl.DataFrame", path: Path) -> None:
    what = "Simulated schedule" if _is_simulated(rows) else "Schedule"
    day = rows["start"][0]
    energy = rows["schedule_mwh"].sum()
    aside = " (not tomorrow)" if "not-tomorrow" in rows["notice_kinds"][0] else ""
    print(f"{what} for {day:%Y-%m-%d}{aside}: {energy:,.1f} MWh in {rows.height} rows, in {path}")


def ramps(rows: "pl.DataFrame", path: Path) -> None:
    """The total, and the units that are likeliest to ramp within the horizon."""
    last = rows.filter(time=rows["time"].max())
    total_first = last["level"] != "total"
    likeliest_first = -last["rise_by"] - last["fall_by"]
    shown = last.sort(total_first, likeliest_first).head(_MOST_ROWS).select("unit", "rise_by", "fall_by")
    title = f"The probability in % of a ramp by {last['time'][0]:%Y-%m-%d %H:%M %Z}:"
    table(
        _labelled(title, _is_simulated(rows)),
        ["unit", "rise", "fall"],
        [[unit, percent(rise, 0), percent(fall, 0)] for unit, rise, fall in shown.rows()],
    )
    print(f"Ramps: {path}")


def warnings(rows: "pl.DataFrame", path: Path | None) -> None:
    """How many there are of each kind, and the largest."""
    if rows.is_empty():
        print(_labelled("No warnings.", _is_simulated(rows)))
    else:
        counts = ", ".join(
            f"{count:,} {kind}" for kind, count in rows.group_by("kind", maintain_order=True).len().rows()
        )
        title = f"Warnings from {rows['origin'][0]:%Y-%m-%d %H:%M %Z}, the largest first: {counts}."
        print(_labelled(title, _is_simulated(rows)))
        shown = rows["sentence"].unique(maintain_order=True)  # the farms of one bad feed share theirs
        for sentence in shown.head(_MOST_ROWS):
            print(f"  {sentence}")
        if len(shown) > _MOST_ROWS:
            print(f"  and {len(shown) - _MOST_ROWS:,} more{'' if path else ', which --out FILE writes'}")
    if path:
        print(f"Warnings: {path}")


def models(listed: "pl.DataFrame") -> None:
    """Each model with its settings. Those that several share are listed once."""
    first_with: dict[str, str] = {}
    for model in listed.to_dicts():
        print(f"{model['model']}\n  {model['about']}")
        text = ""
        for setting in model["settings"]:
            default = f"{setting['name']}={setting['default']}"
            text += f"    {default:<23} {setting['meaning']}\n"
        for preset in model["presets"]:
            text += f"    --preset {preset}\n"

        if text and text in first_with:
            print(f"    The settings of {first_with[text]}.\n")
        else:
            first_with[text] = model["model"]
            print(text)
    print("Change a setting with --set KEY=VALUE. NAME@cluster or NAME@total fits a model to sums of farms.")
    print("A scikit-learn regressor, or a class of your own, is a model too: see docs/own-models.md.")


def features(rows: "FeatureTable", path: Path | None) -> None:
    for name, unit, about in rows.meanings.rows():
        print(f"{name} ({unit})\n  {about}")
    if path:
        what = "Simulated features" if _is_simulated(rows) else "Features"
        print(f"{what}: {path} ({rows.height:,} rows)")


def clusters(farms: "pl.DataFrame") -> None:
    from windahead.features.clustering.clusters import sizes

    groups = sizes(farms)
    names = groups["cluster"].to_list()[:_MOST_CLUSTERS]
    rows = []
    for farm in farms.sort("cluster", "farm").to_dicts():
        memberships = [format(farm[f"membership_{name}"], ".2f") for name in names]
        rows.append([farm["farm"], farm["cluster"], f"{farm['capacity_mw']:,.1f}", *memberships])
    headings = [name.removeprefix("cluster-") for name in names]
    table(_labelled("Memberships:", _is_simulated(farms)), ["farm", "cluster", "MW", *headings], rows, labels=2)
    table("Clusters:", ["cluster", "farms", "MW"], [[name, count, f"{mw:,.1f}"] for name, count, mw in groups.rows()])


def health(result: "Health", path: Path) -> None:
    """Each kind of finding with what training does about it, and the farms where it is most frequent."""
    print(_labelled(f"Findings: {result.findings.height}.", result.fleet.simulated))
    for (kind, remedy), rows in result.findings.partition_by("finding", "training", as_dict=True).items():
        print(f"\n{kind.capitalize()}. {remedy}")
        most_frequent = rows.sort("count", descending=True, maintain_order=True).head(_MOST_FINDINGS)
        for farm, detail in most_frequent.select("farm", "detail").rows():
            print(f"  {farm}: {detail}" if farm else f"  {detail}")
        if rows.height > _MOST_FINDINGS:
            print(f"  and {rows.height - _MOST_FINDINGS} more on the page")
    print(f"\nPage: {path}")


def tuning(result: "Tuning", folder: Path) -> None:
    best = result.best
    trials = result.trials.drop("simulated", strict=False).head(_MOST_ROWS)
    rows = []
    for trial in trials.to_dicts():
        trial[result.score] = f"{trial[result.score]:.4f}"
        rows.append(list(trial.values()))
    title = f"The best trials, scored from {best['from']} to {best['until']}:"
    table(_labelled(title, best["simulated"]), trials.columns, rows)
    print(f"To use the best, add --tuned {folder} to train or backtest.")


def reproduction(result: "Reproduction", quick: bool) -> None:
    rmse = [[model, *map(percent, figures)] for model, *figures in result.rmse.rows()]
    table(f"{_span(result.backtest)}\nRMSE in % of capacity:", result.rmse.columns, rmse)

    claims = []
    for claim in result.claims.to_dicts():
        interval = "" if claim["low"] is None else f"{percent(claim['low'], 1)} to {percent(claim['high'], 1)}"
        figures = [percent(claim["paper"], 1), percent(claim["ours"], 1), interval]
        claims.append([claim["claim"], claim["verdict"], *figures])
    headings = ["claim", "verdict", "paper", "ours", "interval"]
    table("Claims in %, with 95% block-bootstrap intervals:", headings, claims, labels=2)

    if quick:
        print("--quick trains briefly: these figures show that everything runs, and settle no claim.")
    if result.backtest.fleet.simulated:
        print("The fleet is simulated, so these figures back no claim. Give a fleet folder for ones that do.")
