"""Milliseconds for a training step of neuralforecast's Informer, without its data loading. usage: ... THREADS"""

import statistics
import sys
import time

import torch
from neuralforecast.models import Informer

torch.set_num_threads(int(sys.argv[1]))
sizes = {"hidden_size": 64, "conv_hidden_size": 128, "n_head": 4, "encoder_layers": 2, "decoder_layers": 1, "factor": 3}
model = Informer(h=144, input_size=144, futr_exog_list=["sin", "cos"], dropout=0.05, **sizes)
optimiser, times = torch.optim.Adam(model.parameters(), 1e-3), []
batch, target = {"insample_y": torch.rand(32, 144, 1), "futr_exog": torch.rand(32, 288, 2)}, torch.rand(32, 144, 1)
for _ in range(14):
    started = time.perf_counter()
    optimiser.zero_grad()
    torch.nn.functional.mse_loss(model(batch), target).backward()
    optimiser.step()
    times.append(time.perf_counter() - started)
print(1000 * statistics.median(times[3:]))
