"""Chronos-2, without training: each farm with its forecast wind, or all farms jointly if there is none."""

import numpy as np
import torch
from chronos import Chronos2Pipeline
from inputs import CORES, Problem

CONTEXT = 512

torch.set_num_threads(CORES)
p = Problem()
pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu", dtype=torch.bfloat16)
offsets, outputs = np.arange(1 - CONTEXT, p.horizon + 1)[:, None] * p.step, []
winds = [name for name in p.variables if name == p.speed or name.startswith(p.speed.replace("speed", "direction"))]
for origin in p.origins[:, None]:
    power = p.fleet.as_of(origin).measured(["power"], offsets[:CONTEXT])[0, :, 0].T.copy()
    tasks = [power]
    if p.speed:
        wind = p.weather(winds, origin, offsets)[:, :, 0].transpose(2, 0, 1).copy()
        tasks = [
            {
                "target": series,
                "past_covariates": dict(zip(winds, known[:, :CONTEXT], strict=True)),
                "future_covariates": dict(zip(winds, known[:, CONTEXT:], strict=True)),
            }
            for series, known in zip(power, wind, strict=True)
        ]
    said, _ = pipeline.predict_quantiles(tasks, prediction_length=p.horizon, quantile_levels=p.levels.tolist())
    outputs.append(np.nan_to_num(torch.cat(said).float().numpy()).swapaxes(0, 1))
p.save(np.stack(outputs))
