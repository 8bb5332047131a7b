"""A service's folder of 0.2.0, with its models of format 1, goes on being served."""

import shutil

import cloudpickle
import pytest
from helpers import RELEASED
from running import archived, at, contents, in_process

import windahead

MODELS = RELEASED / "format-1"


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.windahead")), ids=lambda path: path.stem)
def test_a_model_of_format_1_can_be_sent_for_retraining(path):
    champion = cloudpickle.loads(cloudpickle.dumps(windahead.load_model(path)))
    recipe = champion.recipe
    kind, _, level = path.stem.partition("@")
    assert (recipe.name, recipe.kind, recipe.level) == (path.stem, kind, level or "farm")
    assert champion.settings.items() <= recipe.settings.model_dump(mode="json").items()


def test_a_new_model_goes_on_top_and_the_old_one_can_be_restored(tmp_path):
    folder = shutil.copytree(MODELS / "fleet", tmp_path / "fleet")
    shutil.copytree(RELEASED / "service-1", folder, dirs_exist_ok=True)
    forecasts = contents(folder / "service" / "forecasts")
    last_origin = int(archived(folder)["origin"].max().timestamp())
    new = tmp_path / "power-curve.windahead"
    windahead.train(folder, "2h", model="power-curve", out=new)
    old = windahead.load_model(MODELS / "power-curve.windahead")

    with in_process(folder, new, wall_clock=False) as client:
        assert client.get("models").json()[0]["file"].endswith("/2.windahead")
        assert client.post("models/power-curve/restore").json()["file"].endswith("/1.windahead")
        client.service.scheduler.advance(last_origin + old.step)
        assert client.service.scheduler.issue_due(at_once=True) == ["power-curve"]
        assert client.get("forecast").json()["trained_until"] == at(old.until).isoformat()
        assert client.get("health").json()["problems"] == []
    assert forecasts.items() < contents(folder / "service" / "forecasts").items()
