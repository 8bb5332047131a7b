"""LightGBM as a practitioner would build it for wind: pooled over farms and leads, with quantile losses."""

import lightgbm as lgb
import numpy as np
from inputs import CORES, Problem
from scipy.ndimage import maximum_filter1d, uniform_filter1d

ROWS, HOUR, DAY = 300_000, 3600, 86400
p = Problem()
farms, hourly = p.last.shape[1], p.step >= HOUR
weather_only = bool(p.speed) and p.horizon * p.step > 7 * DAY
fleet_power = (p.last @ (p.fleet.capacity / p.fleet.capacity.sum()))[:, None]
rolling = [uniform_filter1d(p.last, n, 0, origin=(n - 1) // 2) for n in ((3, 12) if hourly else (6, 24, 144))]
rolling += [] if hourly else [maximum_filter1d(p.last, 288, 0, origin=143)]


def features(origins, leads):
    """A row for each pair of an origin and a lead, and each farm."""
    now, ahead = p.index(origins), leads * p.step

    def back(values, steps):
        return values[(now - steps).clip(0)]

    columns = [np.arange(farms), ((origins + ahead) % DAY / HOUR)[:, None]]
    if not weather_only:
        columns += [leads[:, None], p.last[now], *(values[now] for values in rolling)]
        columns += [back(values, steps) for values in p.measured.values() for steps in (0, 4)]
    if not weather_only and not (hourly and p.speed):
        columns += [fleet_power[now], *(fleet_power[now] - back(fleet_power, steps) for steps in (6, 18))]
        columns += [p.last[now] - back(p.last, steps) for steps in (1, 2, 4, 8, 16)]
    if p.speed:
        shifts = np.array([-6, -3, -2, -1, 0, 1, 2, 3, 6] if hourly else [-2, -1, 0, 1, 2])
        speeds = p.weather([p.speed], origins, ahead + shifts[:, None] * HOUR)[0]
        smooth = speeds[np.abs(shifts) <= 1 + hourly].mean(0)
        columns += [*p.weather(p.variables, origins, ahead), *speeds[shifts != 0], smooth, speeds.mean(0)]
        if hourly:
            columns += list(smooth.T[:12, :, None])
        else:
            columns += [at_origin := p.weather([p.speed], origins, np.array(0))[0], speeds[2] - at_origin]
    return np.stack(np.broadcast_arrays(*columns), -1, dtype=np.float32).reshape(len(origins) * farms, -1)


def examples(count):
    """Origins and leads within the first `count` stamps. Origins that keep to hours of the day are trained on those."""
    rng, apart = np.random.default_rng(0), np.gcd.reduce(np.diff(p.origins), initial=DAY)
    if weather_only:
        return p.times[: count - 1], np.ones(count - 1, int)
    candidates = p.times[min(300, count // 10) : count - p.horizon]
    candidates = candidates[(candidates - p.origins[0]) % apart == 0] if apart > HOUR else candidates
    pairs = rng.permutation(len(candidates) * p.horizon)[: ROWS // farms]
    return candidates[pairs // p.horizon], pairs % p.horizon + 1


def base(origins):
    return p.last[p.index(origins)].ravel() * (p.horizon <= 24)


knots = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
knots = np.r_[0.01, knots, 0.99] if p.levels[0] < 0.1 or p.levels[-1] > 0.9 else knots
options = {"max_bin": 63, "verbose": -1, "num_threads": CORES}
if hourly:
    options |= {
        "learning_rate": 0.07,
        "num_leaves": 48,
        "feature_fraction": 0.5,
        "min_data_in_leaf": 100 if weather_only else 400,
    }
else:
    options |= {"learning_rate": 0.06, "num_leaves": 31, "feature_fraction": 0.6, "min_data_in_leaf": 300}
outputs = []
for _, served, power in p.fits():
    origins, leads = examples(len(power))
    x, y = features(origins, leads), power[p.index(origins) + leads].ravel() - base(origins)
    usable, late = ~np.isnan(y), (p.index(origins) > 0.85 * len(power)).repeat(farms)
    everything = lgb.Dataset(x[usable], y[usable], categorical_feature=[0], params=options)
    early, check = (everything.subset(np.flatnonzero(late[usable] == side).tolist()) for side in (False, True))
    asked = served.repeat(p.horizon)
    rows, said = features(asked, np.tile(np.arange(1, p.horizon + 1), len(served))), []
    for objective in [{"objective": "l2"}, *({"objective": "quantile", "alpha": level} for level in knots)]:
        rounds, stop = 200, [lgb.early_stopping(25, verbose=False)]
        if not hourly:
            rounds = lgb.train(options | objective, early, 400, [check], callbacks=stop).best_iteration
        said.append(lgb.train(options | objective, everything, rounds).predict(rows) + base(asked))
    outputs.append(np.stack(said, -1).reshape(len(served), p.horizon, farms, -1))
output = np.concatenate(outputs)
p.save(output[..., 1:], output[..., 0], knots)
