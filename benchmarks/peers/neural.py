"""A neuralforecast model with a quantile loss, early stopping, and every covariate that it accepts.

usage: neural.py PROBLEM NAME [save|load FOLDER]      with save it trains briefly; with load it only predicts
"""

import logging
import sys

import numpy as np
import pandas as pd
import torch
from inputs import CORES, Problem
from neuralforecast import NeuralForecast, models
from neuralforecast.losses.pytorch import MQLoss

SIZES = {
    "NHITS": {"windows_batch_size": 256, "max_steps": 1000},
    "LSTM": {"encoder_hidden_size": 64, "windows_batch_size": 128, "max_steps": 1500},
    "TCN": {"encoder_hidden_size": 64, "windows_batch_size": 128, "max_steps": 1500},
    "Informer": {
        "hidden_size": 64,
        "conv_hidden_size": 128,
        "windows_batch_size": 32,
        "learning_rate": 5e-4,
        "max_steps": 1000,
    },
}
QUIET = dict.fromkeys(("enable_progress_bar", "enable_model_summary", "enable_checkpointing", "logger"), False)
DECILES = np.arange(1, 10) / 10

logging.disable(logging.WARNING)
torch.set_num_threads(CORES)
p, name, (mode, folder) = Problem(), sys.argv[2], sys.argv[3:] or ("", "")
kind, window = getattr(models, name), max(48, p.horizon)
measured = p.measured if kind.EXOGENOUS_HIST else {}


def covariates(origins, offsets, until):
    angle = ((origins + offsets) % 86400 / 86400 * 2 * np.pi)[..., None]
    return {"sin": np.sin(angle), "cos": np.cos(angle)} | p.scaled_weather(origins, offsets, until)


def past(index):
    present = ~np.isnan(p.power[index - p.delay // p.step])
    return {"y": p.last[index], "available_mask": present} | {key: values[index] for key, values in measured.items()}


def frame(columns, first):
    """From arrays of (step, *series)."""
    arrays = np.broadcast_arrays(*columns.values())
    steps, series = len(arrays[0]), arrays[0][0].size
    values = {key: array.reshape(steps, -1).T.ravel().astype("f4") for key, array in zip(columns, arrays, strict=True)}
    return pd.DataFrame(
        {"unique_id": np.arange(series).repeat(steps), "ds": np.tile(first + np.arange(steps), series)} | values
    )


def trained(cutoff, count):
    """It learns from weather as it was known half a horizon earlier."""
    lead = p.horizon // 2 * p.step
    known = covariates(p.times[:count] - lead, np.array(lead), cutoff)
    model = kind(
        h=p.horizon,
        input_size=window,
        loss=MQLoss(quantiles=DECILES.tolist()),
        futr_exog_list=list(known),
        hist_exog_list=list(measured) or None,
        scaler_type="identity",
        step_size=5,
        early_stop_patience_steps=-1 if mode else 4,
        val_check_steps=100,
        inference_windows_batch_size=256,
        **SIZES[name] | ({"max_steps": 5} if mode else {}) | QUIET,
    )
    forecaster = NeuralForecast([model], freq=1)
    held_out = 0 if mode else max(min(count // 10, 2500), p.horizon)
    forecaster.fit(frame(past(np.arange(count)) | known, 0), val_size=held_out)
    return forecaster


outputs = []
for cutoff, origins, power in p.fits():
    forecaster = NeuralForecast.load(folder) if mode == "load" else trained(cutoff, len(power))
    if mode == "save":
        forecaster.save(folder, save_dataset=False, overwrite=True)
    behind, ahead = np.arange(1 - window, 1)[:, None], np.arange(1, p.horizon + 1)[:, None]
    history = frame(past((p.index(origins) + behind).clip(0)) | covariates(origins, behind * p.step, cutoff), 0)
    coming = frame({"shape": np.zeros(p.last.shape[1])} | covariates(origins, ahead * p.step, cutoff), window)
    said = forecaster.predict(history, futr_df=coming.drop(columns="shape")).sort_values(["unique_id", "ds"])
    outputs.append(said.iloc[:, 2:].to_numpy().reshape(len(origins), -1, p.horizon, len(DECILES)).swapaxes(1, 2))
p.save(np.concatenate(outputs), levels=DECILES)
