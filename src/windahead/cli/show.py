"""Results for a terminal. Heavy libraries are imported where they are used, to keep --help quick."""

import logging
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

    from windahead import Backtest, Forecaster


class Notices(logging.Handler):
    """Prints each notice once, to whatever standard error is at the time, since progress bars replace it."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage() not in self.said:
            self.said.add(record.getMessage())
            print(("Note: " if record.levelno > logging.INFO else "") + record.getMessage(), file=sys.stderr)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]], labels: int = 1) -> None:
    """The first `labels` columns are text, and the rest are figures."""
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
    return "" if share is None else f"{100 * share:.{digits}f}"


def backtest(result: "Backtest", folder: Path) -> None:
    used = result.settings
    columns = {"farm_rmse": 2, "farm_pinball": 2, "farm_coverage80": 0, "farm_skill": 1}
    columns |= {"total_rmse": 2, "total_coverage80": 0, "total_skill": 1}
    table(
        f"{'Simulated fleet: ' * result.fleet.simulated}{len(result.actual_mw)} origins from {used['from']} to {used['to']}, "
        f"{used['horizon']} ahead.\nErrors in % of capacity; cover of the 80% interval and skill against persistence in %.",
        [
            "\nmodel",
            *(name.replace("_", "\n").replace("rmse", "RMSE").replace("coverage80", "cover") for name in columns),
        ],
        (
            [row["model"], *(percent(row[c], digits) for c, digits in columns.items())]
            for row in result.summary.to_dicts()
        ),
    )
    print(f"Report: {folder / 'report.html'}")


def trained(model: "Forecaster", path: Path) -> None:
    from windahead import clock

    print(
        f"Trained {model.name} on {len(model.farms)} {'simulated ' * model.simulated}farm{'s' * (len(model.farms) > 1)}, "
        f"{clock.spell(model.horizon * model.step)} ahead in steps of {clock.spell(model.step)}, "
        f"{'with' if model.weather else 'without'} weather, on data up to {clock.show(model.until)}.\nModel: {path}"
    )


def forecast(forecasts: "pl.DataFrame", path: Path) -> None:
    total = forecasts.filter(level="total")
    levels = [name for name in total.columns if name.startswith("q")]
    columns = ["mean_mw", *dict.fromkeys([levels[0], levels[len(levels) // 2], levels[-1]])]
    rows = sorted({0, *(max(0, total.height * k // 6 - 1) for k in range(1, 7))})
    table(
        f"{'Simulated total' if 'simulated' in total.columns else 'Total'} in MW, from {total['origin'][0]:%Y-%m-%d %H:%M %Z}:",
        ["time", *columns],
        (
            [f"{row[0]:%Y-%m-%d %H:%M}", *(f"{mw:,.2f}" for mw in row[1:])]
            for row in total[rows].select("time", *columns).rows()
        ),
    )
    print(f"Forecast: {path} ({forecasts.height:,} rows)")


def models(listed: "pl.DataFrame") -> None:
    for model in listed.to_dicts():
        print(f"{model['model']}\n  {model['about']}")
        for setting in model["settings"]:
            print(f"    {setting['name'] + '=' + setting['default']:<24}{setting['meaning']}")
        for preset in model["presets"]:
            print(f"    --preset {preset}")
        print()
    print("Change a setting with --set KEY=VALUE. From Python, any scikit-learn regressor is a model too.")
