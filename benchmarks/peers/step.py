"""Milliseconds for a training step of a neuralforecast network.

usage: step.py NAME THREADS [FARMS]      with FARMS, as its own training loop runs on a year of them at 15 minutes
"""

import logging
import statistics
import sys
import time

import numpy as np
import pandas as pd
import torch
from neuralforecast import NeuralForecast, models
from pytorch_lightning.callbacks import LambdaCallback

logging.disable(logging.WARNING)
torch.set_num_threads(int(sys.argv[2]))
if (name := sys.argv[1]) == "informer":
    batch, window, horizon, steps, kind = 32, 144, 144, 14, models.Informer
    sizes = {"hidden_size": 64, "conv_hidden_size": 128, "n_head": 4, "encoder_layers": 2, "decoder_layers": 1}
    sizes |= {"futr_exog_list": ["a", "b"], "dropout": 0.05, "factor": 3}
else:
    batch, window, horizon, steps, kind = 128, 48, 16, 50, getattr(models, name.upper())
    sizes = {"encoder_hidden_size": 64, "decoder_hidden_size": 64, "decoder_layers": 1, "hist_exog_list": list("abcd")}
    sizes |= {"encoder_n_layers": 2} if name == "lstm" else {"kernel_size": 2, "dilations": [1, 2, 4, 8, 16, 32]}
ends = []
options = {"logger": False, "enable_progress_bar": False, "enable_checkpointing": False, "scaler_type": "identity"}
options["callbacks"] = [LambdaCallback(on_train_batch_end=lambda *_: ends.append(time.perf_counter()))]
model = kind(h=horizon, input_size=window, windows_batch_size=batch, max_steps=steps, step_size=5, **sizes, **options)
if farms := int(sys.argv[3]) if sys.argv[3:] else 0:
    series, stamps = np.divmod(np.arange(farms * 35_040), 35_040)
    values = dict(zip("yabcd", np.random.default_rng(0).random((5, len(stamps)), np.float32), strict=True))
    NeuralForecast([model], freq=1).fit(pd.DataFrame({"unique_id": series, "ds": stamps} | values))
else:
    shapes = {"insample_y": (window, 1), "futr_exog": (window + horizon, 2), "hist_exog": (window, 4)}
    inputs = {key: torch.rand(batch, *shape) for key, shape in shapes.items()} | {"stat_exog": None}
    optimiser, target = torch.optim.Adam(model.parameters(), 1e-3), torch.rand(batch, horizon, 1)
    for _ in range(steps):
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(model(inputs), target).backward()
        optimiser.step()
        ends.append(time.perf_counter())
print(1000 * statistics.median(np.diff(ends[3:])))
