"""Milliseconds for a training step of a neuralforecast network, without its data loading.

usage: step.py NAME THREADS
"""

import statistics
import sys
import time

import torch
from neuralforecast import models

torch.set_num_threads(int(sys.argv[2]))
if (name := sys.argv[1]) == "informer":
    batch, window, horizon, steps = 32, 144, 144, 14
    sizes = {"hidden_size": 64, "conv_hidden_size": 128, "n_head": 4, "encoder_layers": 2, "decoder_layers": 1}
    model = models.Informer(
        h=horizon, input_size=window, futr_exog_list=["sin", "cos"], dropout=0.05, factor=3, **sizes
    )
else:
    batch, window, horizon, steps = 128, 48, 16, 60
    sizes = {"encoder_hidden_size": 64, "decoder_hidden_size": 64, "decoder_layers": 1}
    sizes |= {"encoder_n_layers": 2} if name == "lstm" else {"kernel_size": 2, "dilations": [1, 2, 4, 8, 16, 32]}
    model = getattr(models, name.upper())(h=horizon, input_size=window, hist_exog_list=list("abcd"), **sizes)
inputs = {"insample_y": (batch, window, 1), "futr_exog": (batch, window + horizon, 2), "hist_exog": (batch, window, 4)}
inputs = {key: torch.rand(shape) for key, shape in inputs.items()} | {"stat_exog": None}
optimiser, target, times = torch.optim.Adam(model.parameters(), 1e-3), torch.rand(batch, horizon, 1), []
for _ in range(steps):
    started = time.perf_counter()
    optimiser.zero_grad()
    torch.nn.functional.mse_loss(model(inputs), target).backward()
    optimiser.step()
    times.append(time.perf_counter() - started)
print(1000 * statistics.median(times[3:]))
