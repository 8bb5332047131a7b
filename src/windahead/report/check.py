"""The page of `windahead check`."""

from pathlib import Path

from windahead import clock, files
from windahead.evaluation.health import CurveSample, Health
from windahead.report.html import local_times, packed, render

_SPEED_SCALE = 100  # m/s that are packed as a share of 1; check.html multiplies by the same


def write_check_page(health: Health, path: Path) -> None:
    with files.staged(path) as draft:
        draft.write_text(check_page(health), encoding="utf-8")


def check_page(health: Health) -> str:
    """The findings, each farm's coverage and its power curve, as HTML."""
    fleet = health.fleet
    stamps = fleet.measurements.times
    data = {
        "farms": fleet.names,
        "bins": local_times(health.bins, fleet.timezone),
        "coverage": packed(health.coverage),
        "curves": [_curve(farm, curve) for farm, curve in health.curves.items()],
    }
    return render(
        "check.html",
        fleet=fleet,
        span=[clock.show(stamps[0], fleet.timezone), clock.show(stamps[-1], fleet.timezone)],
        step=clock.spell(fleet.step),
        findings=health.findings.to_dicts(),
        data=data,
    )


def _curve(farm: str, curve: CurveSample) -> dict[str, object]:
    return {
        "farm": farm,
        "wind": curve.wind,
        "points": len(curve.speed),
        "speed": packed(curve.speed / _SPEED_SCALE),
        "share": packed(curve.share),
        "flagged": packed(curve.flagged.astype(float)),
    }
