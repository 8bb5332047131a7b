"""No result replaces a fleet's table, a model, or a file that the command did not make."""

import json
import shutil
import zipfile

import polars as pl
import pytest
from helpers import contents

import windahead
from windahead import InputError
from windahead.models.nn import trainer

QUICK = {"model": "power-curve"}


@pytest.fixture
def desk(folder, served_models, tmp_path, monkeypatch):
    shutil.copytree(folder, tmp_path / "fleet")
    shutil.copy(served_models[1], tmp_path / "model.csv")
    (tmp_path / "mine").mkdir()
    for name in (
        "notes.csv",
        "notes.html",
        "f-scenarios.csv",
        "m.settings.json",
        "mine/clusters.csv",
        "mine/best.json",
    ):
        (tmp_path / name).write_text("farm,cluster\nmy,own\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "write",
    [
        lambda: windahead.forecast("model.csv", "fleet", out="fleet/weather.parquet"),
        lambda: windahead.forecast("model.csv", "fleet", out="fleet/Weather.csv"),
        lambda: windahead.ramps("model.csv", "fleet", out="fleet/measurements/ramps.csv"),
        lambda: windahead.forecast("model.csv", "fleet", out="model.csv"),
        lambda: windahead.forecast("model.csv", "fleet", out="f.csv", scenarios=2),
        lambda: windahead.schedule("model.csv", "fleet", out="notes.csv"),
        lambda: windahead.clusters("fleet", out="mine/clusters.csv"),
        lambda: windahead.train("fleet", **QUICK, out="fleet/farms.csv"),
        lambda: windahead.train("fleet", **QUICK, out="fleet/fleet.toml"),
        lambda: windahead.train("fleet", **QUICK, out="m"),
        lambda: windahead.save_model(windahead.load_model("model.csv"), "notes.csv"),
        lambda: windahead.check("fleet", out="notes.html"),
        lambda: windahead.backtest("fleet", **QUICK, out="mine"),
        lambda: windahead.backtest("fleet", **QUICK, out="fleet/outages"),
        lambda: windahead.tune("fleet", out="mine"),
    ],
)
def test_refused(desk, write):
    before = contents(desk)
    with pytest.raises(InputError, match=r"is part of the fleet|is not an earlier result of this command"):
        write()
    assert contents(desk) == before


def test_a_result_replaces_its_earlier_self_and_leaves_the_users_files_beside_it(desk):
    for _ in range(2):
        for suffix in ("csv", "xlsx", "parquet"):
            windahead.forecast("model.csv", "fleet", out=f"fleet/forecast.{suffix}", scenarios=2)
        windahead.train("fleet", **QUICK, out="model")
        windahead.check("fleet", out="check.html")
        windahead.backtest("fleet", **QUICK, out="results")
        if not (costs := desk / "results" / "costs.csv").exists():
            costs.write_text("my own")
    assert costs.read_text() == "my own"
    assert pl.read_csv("fleet/forecast.csv").height


def test_a_second_demo_removes_nothing_of_the_users(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "train", lambda loss, jobs, *_: [net for net, _ in jobs])
    windahead.demo(tmp_path, farms=1, days=4)
    (note := tmp_path / "backtest" / "note.txt").write_text("mine")
    windahead.demo(tmp_path, farms=1, days=4, seed=1)
    assert note.read_text() == "mine"
    (tmp_path / "farms.csv").write_text((tmp_path / "farms.csv").read_text() + "mine,5\n")
    with pytest.raises(InputError, match=r"your changes to farms\.csv"):
        windahead.demo(tmp_path, farms=1, days=4)


def test_a_model_with_any_header_byte_flipped_is_the_same_or_a_clear_error(served_models, tmp_path):
    whole, refused = served_models[1].read_bytes(), 0
    directory = whole.rindex(b"PK\x01\x02")
    for position in (*range(50), *range(directory, len(whole))):
        (path := tmp_path / "flipped").write_bytes(
            whole[:position] + bytes([whole[position] ^ 0x41]) + whole[position + 1 :]
        )
        try:
            assert windahead.load_model(path).horizon == 24
        except InputError as error:
            assert "is damaged" in str(error)
            refused += 1
    assert refused > 20


@pytest.mark.parametrize("edit", [{"horizon": 48}, {"horizon": 3}, {"step": 0}, {"farms": ["a"]}])
def test_an_edited_model_is_a_clear_error(served_models, tmp_path, edit):
    with zipfile.ZipFile(served_models[1]) as original, zipfile.ZipFile(tmp_path / "edited", "w") as edited:
        for name in original.namelist():
            content = original.read(name)
            if name == "model.json":
                tree = json.loads(content)
                content = json.dumps(tree | {"forecaster": tree["forecaster"] | edit})
            edited.writestr(name, content)
    with pytest.raises(InputError, match="is damaged"):
        windahead.load_model(tmp_path / "edited")
