"""Model files of format 1, as 0.1.0 and 0.2.0 wrote them, turned into format 2. Nothing else knows of format 1."""

import re
from typing import Any

import numpy as np

from windahead.features import selection
from windahead.features.cohorts import Cohorts
from windahead.features.curves import Curves
from windahead.features.leads import lead_bands
from windahead.postprocess.states.expectation import Expectation
from windahead.postprocess.states.holding import AGE_CLASSES, lead_knots, usual_holds
from windahead.postprocess.states.signs import Kind
from windahead.postprocess.tail_moves import TailMoves
from windahead.postprocess.unmetered import TYPICAL_LOAD, TYPICAL_PEAK, Unmetered

Fields = dict[str, Any]

_BIAS_FOLLOWED = 0.7  # by fleetnet alone, and only where it was fitted to farms
_SAMPLES_OF_A_SUM = 384
_READ_WEATHER_ALONE = ("fleetnet", "lightgbm", "power-curve")
_FLEETNET_WEIGHTS = {
    ".own.offset": "farm_offset",
    ".own.neighbours": "farm_neighbours_past",
    ".own.weather": "farm_weather",
    ".own.neighbours_weather": "farm_neighbours_weather",
    ".state": "past_in",
    ".encode": "past_hidden",
    ".gate": "lead_gate",
    ".ahead": "ahead_in",
    ".hidden": "hidden",
    ".out": "out",
    ".bias": "out_bias",
}
_WINDOWED_WEIGHTS = {  # patterns in the names of the papers' weights, which went by their place in a tuple
    r"^\.encoder\[0\]": ".lower_encoder",  # stan
    r"^\.encoder\[1\]": ".upper_encoder",
    r"\.cell\.": ".lstm.",
    r"^(\.layers\[\d+\])\[0\]": r"\1.forwards",  # bilstm
    r"^(\.layers\[\d+\])\[1\]": r"\1.backwards",
    r"^(\.blocks\[\d+\])\[0\]": r"\1.taps",  # tcn
    r"^(\.blocks\[\d+\])\[1\]": r"\1.mix",
    r"\.embeddings\[0\]": ".encoder_embedding",  # informer and msin
    r"\.embeddings\[1\]": ".decoder_embedding",
    r"\.norms\[0\]": ".own_norm",
    r"\.norms\[1\]": ".feedforward_norm",
    r"\.norms\[2\]": ".cross_norm",
}
_LSTM_WEIGHTS = {r"^\.layers\[0\]": ".lower", r"^\.layers\[1\]": ".upper"}  # apart, since dnn keeps these names
_SHAPE = ("channels", "steps", "ahead", "horizon", "step_seconds", "batch", "dropout", "noise", "residual")


def from_format_1(old: Fields) -> Fields:
    """The fields of a Forecaster."""
    new = {key: value for key, value in old.items() if key not in ("idle", "stuck", "calibration")}
    new["model"] = _model(old["model"], old["step"])
    new["steps"] = _steps(old)
    new["dependence"] = _dependence(old["dependence"])
    if old["model"]["kind"] == "regressor":
        new["settings"] = old["settings"] | {"scaled": True}
    return new


def _steps(old: Fields) -> list[Fields]:
    """The corrections that format 1 always made, under their names, and later ones that need no training."""
    calibration, farms = old["calibration"], old["farms"]
    steps = [
        {"name": "calibration", "below": calibration["below"]},
        {"name": "farm-calibration"},
        {"name": "bias", "follows": _BIAS_FOLLOWED},
        {"name": "short-history", "farms": farms, "history": calibration["history"]},
        {"name": "calms"},
        {"name": "storms", "reads_weather": bool(old["weather"])},
        {"name": "icing", "reads_weather": bool(old["weather"])},
        {"name": "unmetered", **_unmetered(old).model_dump()},
        _states(old),
        {"name": "plant"},
    ]
    absent = {"fleetnet": [], "persistence": ["bias", "states"]}.get(old["model"]["kind"], ["bias"])
    return [step for step in steps if step["name"] not in absent]


def _unmetered(old: Fields) -> Unmetered:
    """Format 1 had no such step. The clusters hold each farm's mean load, unless the service made them anew."""
    farms = old["farms"]
    loads = old["clusters"]["statistics"].get("power_mean", np.full(len(farms), TYPICAL_LOAD))
    seconds = old["calibration"]["history"][: len(farms)]
    reads_weather = bool(old["weather"]) and old["model"]["kind"] in _READ_WEATHER_ALONE
    return Unmetered.of_history(farms, loads, np.full(len(farms), TYPICAL_PEAK), seconds, reads_weather)


def _states(old: Fields) -> Fields:
    """Format 1 knew each farm's peak, and how long stuck meters held. The rest is as for a farm without a history."""
    holds = usual_holds(old["step"], old["horizon"])
    if old["stuck"]:
        by_repeats = old["stuck"]["holds"][lead_knots(old["horizon"]) - 1].T  # under 2, 2 to 3, ... 64 or more
        holds[Kind.STUCK] = by_repeats[np.arange(AGE_CLASSES).clip(max=len(by_repeats) - 1)]
    expectation = Expectation.usual(old["farms"], old["calibration"]["peaks"][:-1])
    return {"name": "states", "delay": 0, "horizon": old["horizon"], "expectation": expectation, "holds": holds}


def _dependence(old: Fields) -> Fields:
    """Sums took any past moment, and were not calibrated. All farms' scenarios were smoothed alike."""
    leads, _, farms = old["ranks"][0].shape
    unmarked = [np.zeros(ranks.shape[:2], bool) for ranks in old["ranks"]]
    return old | {
        "no_weather": unmarked,
        "many_gaps": unmarked,
        "samples": _SAMPLES_OF_A_SUM,
        "group_tails": TailMoves.usual(lead_bands(leads)),
        "centring": 0.0,
        "follows_recent_errors": False,
        "smoothing": np.full(farms, old.get("smoothing", 0.0)),
    }


def _model(tagged: Fields, step: int) -> Fields:
    kind, fields = tagged["kind"], dict(tagged["fields"])
    if "inputs" in fields:
        fields["features"] = _features(fields.pop("inputs"), step)
    if "windows" in fields:
        fields = _windowed(kind, fields)
    match kind:
        case "fleetnet":
            del fields["sizes"]
            fields["members"] = [_renamed(weights) for weights in fields["members"]]
        case "regressor":
            fields["scaled"] = True
        case "climatology":
            fields = _climatology(fields)
        case "power-curve":
            fields["usual"] = _climatology(fields["usual"])
        case "pooled":
            fields |= {"inner": _model(fields["inner"], step), "scatter": None}
    return {"kind": kind, **fields}


def _renamed(weights: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {_FLEETNET_WEIGHTS[name]: array for name, array in weights.items()}


def _windowed(kind: str, old: Fields) -> Fields:
    """The fields of one of the papers' models."""
    patterns = _LSTM_WEIGHTS if kind in ("lstm", "lstm-autoencoder") else _WINDOWED_WEIGHTS
    units = {name: _unit_channels(unit) for name, unit in old["windows"]["units"].items()}
    new = old | {
        "shape": dict(zip(_SHAPE, old["shape"], strict=True)),
        "windows": old["windows"] | {"units": units},
        "weights": _renamed_by_patterns(old["weights"], patterns),
    }
    if kind == "msin":
        new["branches"] = [_renamed_by_patterns(of_unit, patterns) for of_unit in old["branches"]]
    return new


def _renamed_by_patterns(networks: list[Fields], patterns: dict[str, str]) -> list[Fields]:
    def new_name(name: str) -> str:
        for pattern, replacement in patterns.items():
            name = re.sub(pattern, replacement, name)
        return name

    renamed = []
    for weights in networks:
        renamed.append({new_name(name): array for name, array in weights.items()})
    return renamed


def _unit_channels(old: Fields) -> Fields:
    components = {}
    for quantity, old_components in old["components"].items():
        fields = dict(old_components)
        fields["explained"] = fields.pop("shares")
        components[quantity] = fields
    return old | {"components": components}


def _climatology(old: Fields) -> Fields:
    return {"farms": old["farms"], "mean": old["summary"][:, 0], "knots": old["summary"][:, 1:]}


def _features(inputs: Fields, step: int) -> Fields:
    """Format 1 had no list of features. Which ones a model read followed from these few facts."""
    reader = inputs["reader"]
    curves = Curves.model_validate(reader["curves"]) if reader["curves"] else None
    cohorts = Cohorts.model_validate(inputs["cohorts"])
    return {
        "horizon": reader["horizon"],
        "delay": reader["delay"],
        "curves": curves,
        "cohorts": cohorts,
        "timing": selection.of_the_timing(step, reader["horizon"]),
        "past": selection.of_the_past(step, reader["measured_speed"], curves is not None),
        "ahead": selection.of_the_weather(curves, reader["earlier_runs"]),
        "own": [],
        "neighbours": selection.of_neighbours(cohorts, curves is not None),
        "plain": selection.for_people(curves),
    }
