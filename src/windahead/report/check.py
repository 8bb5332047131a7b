"""The page of `windahead check`."""

from windahead import clock
from windahead.evaluation.health import Health
from windahead.report.html import packed, render


def check_page(health: Health) -> str:
    fleet = health.fleet
    curves = [
        {
            "farm": farm,
            "wind": curve.wind,
            "points": len(curve.speed),
            "speed": packed(curve.speed / 100),
            "share": packed(curve.share),
            "flagged": packed(curve.flagged * 1.0),
        }
        for farm, curve in health.curves.items()
    ]
    bins = clock.datetimes(health.bins, fleet.timezone).dt.to_string("%Y-%m-%d %H:%M").to_list()
    data = {"farms": fleet.names, "bins": bins, "coverage": packed(health.coverage), "curves": curves}
    span = [clock.show(time, fleet.timezone) for time in fleet.measurements.times[[0, -1]]]
    return render(
        "check.html",
        fleet=fleet,
        span=span,
        step=clock.spell(fleet.step),
        findings=health.findings.to_dicts(),
        data=data,
    )
