"""The adapter, on a stand-in for Chronos. `benchmarks/run chronos_adapter` runs it on the real one."""

import inspect
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import windahead
from windahead.models import chronos


class LastValue:
    """Takes and gives what Chronos2Pipeline.predict_quantiles does."""

    def predict_quantiles(self, inputs, prediction_length, quantile_levels):
        by_series = []
        for series in inputs:
            assert len(series["past_covariates"]["wind_speed"]) == len(series["target"])
            assert len(series["future_covariates"]["wind_speed"]) == prediction_length
            last = series["target"][~np.isnan(series["target"])][-1]
            quantiles = np.tile(last + 0.3 * (np.array(quantile_levels) - 0.5), (prediction_length, 1))
            by_series.append([SimpleNamespace(numpy=quantiles.copy)])
        return by_series, None


@pytest.fixture
def installed(monkeypatch):
    def install(package):
        monkeypatch.setitem(sys.modules, "chronos", package)

    yield install
    chronos._pipeline.cache_clear()


def test_the_adapter_keeps_the_contract_by_its_entry_point(installed):
    installed(SimpleNamespace(Chronos2Pipeline=SimpleNamespace(from_pretrained=lambda *_, **__: LastValue())))
    assert windahead.check_model("chronos-2", farms=[3]).height == 10


def test_without_its_extra_it_says_how_to_get_it(installed, simulated):
    installed(None)
    with pytest.raises(windahead.InputError, match=r"pip install '\.\[chronos\]'"):
        windahead.train(simulated, "2h", model="chronos-2")


def test_the_adapter_is_short_and_uses_only_public_names():
    source = inspect.getsource(chronos)
    assert len(source.splitlines()) < 80
    ours = {name for name, value in vars(chronos).items() if getattr(value, "__module__", "").startswith("windahead")}
    assert ours - {"Chronos2", "_pipeline"} <= set(windahead.__all__)
