"""The control room's page, in Chromium."""

import polars as pl
from helpers import HOSTILE
from playwright.sync_api import expect
from running import BEGIN, HOUR, as_process, at, readings, write_past

import windahead


def test_the_page_follows_the_service_and_says_when_it_is_gone(browser, simulated, tmp_path):
    tables = ("farms", "measurements", "weather", "outages")
    fleet = simulated | {
        name: simulated[name].with_columns(pl.col("farm").replace("sim-1", HOSTILE)) for name in tables
    }
    folder, problems = write_past(fleet, tmp_path / "fleet"), []
    for name, horizon in (("near", "6h"), ("far", "24h")):
        windahead.train(folder, horizon, model="persistence", out=tmp_path / name)
    with as_process(folder, tmp_path / "near", tmp_path / "far", "--follow-readings", "--wait", "0m") as client:
        page, address = browser.new_page(), str(client.base_url)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.url.startswith(address) or problems.append(request.url))
        page.goto(address)
        page.wait_for_selector("body[data-ready='2026-02-25 20:00']")
        assert page.locator("#groups h2").all_inner_texts() == ["cluster-1", "north", "south"]
        assert page.locator("#farms button").all_inner_texts() == [HOSTILE, "sim-2", "sim-3"]
        assert (page.inner_text("#state"), page.inner_text("#feeds")) == ("Not real time", "All are fresh.")
        assert "Simulated data" in page.inner_text("main")

        full = float(fleet["farms"]["capacity_mw"][1])
        for hour in range(1, 6):
            client.post(
                "measurements", json=readings(BEGIN + hour * HOUR, full * hour / 6, 9, farms=["sim-2", "sim-3"])
            )
        outage = {"farm": "sim-2", "start": at(BEGIN + 8 * HOUR).isoformat(), "available_mw": 0}
        client.post("outages", json=outage)
        client.post("measurements", json=readings(BEGIN + 6 * HOUR, full, 9, farms=["sim-2", "sim-3"]))
        page.wait_for_selector("body[data-ready='2026-02-26 02:00']")
        assert f"{HOSTILE}: last reading 6h ago" in page.inner_text("#feeds")
        assert "sim-2: 100% chance of a fall, most likely near 05:00" in page.inner_text("#ramps")
        expect(page.locator("#accuracy")).to_contain_text("Farms", timeout=20_000)
        total = client.get("forecast", params={"unit": "total"}).json()["rows"]
        drawn = page.evaluate("document.getElementById('main').data[2].y")
        assert max(abs(mw - row["mean_mw"]) for mw, row in zip(drawn, total, strict=True)) < 0.05

        page.select_option("#model", "far")
        page.locator("#farms button").first.click()
        assert page.inner_text("#shown").startswith(HOSTILE)
        expect(page.locator("#main .scatterlayer .trace")).to_have_count(4)
    expect(page.locator("#alarm")).to_contain_text("does not answer", timeout=20_000)
    assert page.evaluate("document.getElementById('main').data[2].y.length") == 24
    assert not problems
