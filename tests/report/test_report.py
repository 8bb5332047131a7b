"""report.html, in Chromium with no network."""

import numpy as np
import polars as pl
import pytest
from helpers import HOSTILE

import windahead


@pytest.fixture
def open_page(browser):
    problems = []

    def open_page(path):
        page = browser.new_context(offline=True).new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_page
    assert not problems


def trace(page, chart, name):
    values = page.evaluate("([id, name]) => byId(id).data.find((trace) => trace.name === name).y", [chart, name])
    return [value for value in values if value is not None]


def test_the_report_shows_the_results_and_keeps_names_as_text(simulated, open_page, tmp_path):
    tables = ("farms", "measurements", "weather", "outages")
    fleet = simulated | {
        name: simulated[name].with_columns(pl.col("farm").replace("sim-2", HOSTILE)) for name in tables
    }
    result = windahead.backtest(fleet, "12h", model="climatology,power-curve", out=tmp_path)
    page, best = open_page(tmp_path / "report.html"), result.summary.to_dicts()[0]
    assert f"power-curve has the lowest farm RMSE: {100 * best['farm_rmse']:.2f}%" in page.inner_text("#verdict")
    assert f"{100 * best['farm_skill']:.1f}% below persistence" in page.inner_text("#verdict")

    page.get_by_role("button", name=HOSTILE).click()
    rmse = result.scores.drop_nulls("lead_minutes").filter(model="climatology", unit=HOSTILE)["rmse"]
    np.testing.assert_allclose(trace(page, "leads", "climatology"), 100 * rmse, atol=0.01)
    last = result.forecasts.filter(model="power-curve", unit=HOSTILE).tail(12)
    np.testing.assert_allclose(trace(page, "fans", "mean")[-12:], last["mean_mw"], atol=0.02)
    metered = fleet["measurements"].filter(pl.col("time").is_in(last["time"].implode()), farm=HOSTILE)["power_mw"]
    np.testing.assert_allclose(trace(page, "fans", "actual")[-len(metered) :], metered, atol=0.02)
    assert page.locator("img").count() == 0


def test_the_report_shows_clusters_attention_and_branches(simulated, open_page, tmp_path):
    settings = {"steps": 25, "width": 8, "layers": 1}
    result = windahead.backtest(
        simulated, "4h", model="stan@cluster,msin", clusters="region", settings=settings, out=tmp_path
    )
    page = open_page(tmp_path / "report.html")
    assert trace(page, "clusters", "north") == simulated["farms"]["latitude"][:2].to_list()
    assert page.locator("#hours tbody tr:visible").count() == 3 * 4
    shares = result.explanations["components"].filter(quantity="wind_speed")["variance_share"]
    np.testing.assert_allclose(trace(page, "components", "wind speed"), 100 * shares)
    for chart in ("spatial", "temporal"):
        np.testing.assert_allclose(np.sum(page.evaluate("(id) => byId(id).data[0].z", chart), 0), 1, atol=1e-3)
    last = result.explanations["branches"].filter(unit="sim-1").tail(4)
    np.testing.assert_allclose(trace(page, "branches", "uncorrected"), last["uncorrected_mw"], atol=1e-3)
    np.testing.assert_allclose(trace(page, "pressure", "pressure hpa"), last["pressure_hpa"], atol=1e-3)
    assert {"attention.csv", "components.csv", "branches.csv"} <= {path.name for path in tmp_path.iterdir()}


def test_159_farms_make_a_small_page(open_page, tmp_path):
    windahead.backtest(windahead.simulate(159, 12), "4h", model="climatology", every="1h", out=tmp_path)
    page = open_page(tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 14e6
    assert page.locator("#units tbody tr", has_text="farm").count() == 159
    page.click("#units th:has-text('RMSE')")
    rmse = [float(text) for text in page.locator("#units td:nth-child(4)").all_text_contents()]
    assert rmse == sorted(rmse)


def test_the_check_page_draws_coverage_and_curves_and_keeps_names_as_text(simulated, open_page, tmp_path):
    tables = ("farms", "measurements", "weather", "outages")
    fleet = simulated | {
        name: simulated[name].with_columns(pl.col("farm").replace("sim-1", HOSTILE)) for name in tables
    }
    health = windahead.check(fleet, out=tmp_path / "check.html")
    page = open_page(tmp_path / "check.html")
    assert HOSTILE in page.inner_text("#findings")
    np.testing.assert_allclose(page.evaluate("byId('coverage').data[0].z"), 100 * health.coverage, atol=0.01)
    curve = health.curves[HOSTILE]
    np.testing.assert_allclose(trace(page, "curve", "trusted"), 100 * curve.share[~curve.flagged], atol=0.01)
    assert page.locator("img").count() == 0
