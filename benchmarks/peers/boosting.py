"""LightGBM as a practitioner would build it for wind: pooled over farms and leads, with quantile losses."""

import lightgbm as lgb
import numpy as np
from inputs import CORES, Problem
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from windahead import arrays

ROWS, HOUR, DAY = 300_000, 3600, 86400
p = Problem()
farms, hourly = p.last.shape[1], p.step >= HOUR
weather_only = bool(p.speed) and p.horizon * p.step > 7 * DAY
fleet_power = (p.last @ (p.fleet.capacity / p.fleet.capacity.sum()))[:, None]
rolling = [uniform_filter1d(p.last, n, 0, origin=(n - 1) // 2) for n in ((3, 12) if hourly else (6, 24, 144))]
rolling += [] if hourly else [maximum_filter1d(p.last, 288, 0, origin=143)]


def features(origins, leads, chosen):
    """A row for each pair of an origin and a lead, and each of the chosen farms."""
    now, ahead, known = p.index(origins), leads * p.step, p.fleet.as_of(origins).of(chosen)

    def back(values, steps=0):
        return np.broadcast_to(values, p.last.shape)[(now - steps).clip(0)[:, None], chosen]

    columns = [chosen, ((origins + ahead) % DAY / HOUR)[:, None]]
    if not weather_only:
        columns += [leads[:, None], back(p.last), *map(back, rolling)]
        columns += [back(values, steps) for values in p.measured.values() for steps in (0, 4)]
    if not weather_only and not (hourly and p.speed):
        columns += [back(fleet_power), *(back(fleet_power) - back(fleet_power, steps) for steps in (6, 18))]
        columns += [back(p.last) - back(p.last, steps) for steps in (1, 2, 4, 8, 16)]
    if p.speed:
        shifts = np.arange(-6, 7) * (1 if hourly else 2)
        speeds = known.weather(p.source, [p.speed], ahead + shifts[:, None] * p.step)[0]
        air = dict(zip(p.variables, known.weather(p.source, p.variables, ahead), strict=True))
        if hourly:  # one run's own hours, and directions in degrees
            speeds[ahead + shifts[:, None] * p.step <= (-DAY if weather_only else 0)] = np.nan
            for name in [name.removesuffix("_sin") for name in air if name.endswith("_sin")]:
                air[name] = np.degrees(np.arctan2(air.pop(f"{name}_sin"), air.pop(f"{name}_cos"))) % 360
        smooth = arrays.mean(speeds[4:9], 0)
        columns += [*air.values(), smooth, arrays.mean(speeds, 0)]
        if hourly:
            columns += [*speeds[[0, 3, 4, 5, 7, 8, 9, 12]], *smooth.T[:12, :, None]]
        else:
            at_origin = known.weather(p.source, [p.speed], np.array(0))[0]
            columns += [*speeds[[2, 4, 8, 10]], at_origin, speeds[6] - at_origin]
    return np.stack(np.broadcast_arrays(*columns), -1, dtype=np.float32).reshape(len(origins) * len(chosen), -1)


def examples(power, chosen, rng):
    """Features, targets, and which are of the last 15%. Origins that keep to hours of the day are trained on those."""
    count, apart = len(power), np.gcd.reduce(np.diff(p.origins), initial=DAY)
    candidates, horizon = p.times[min(300, count // 10) : count - p.horizon], p.horizon
    if weather_only:
        candidates, horizon = p.times[: count - 1], 1
    elif apart > HOUR:
        candidates = candidates[(candidates - p.origins[0]) % apart == 0]
    pairs = np.sort(rng.choice(len(candidates) * horizon, min(len(candidates) * horizon, ROWS // farms), replace=False))
    origins, leads = candidates[pairs // horizon], pairs % horizon + 1
    targets = (power[p.index(origins) + leads] - base(origins))[:, chosen].ravel()
    return features(origins, leads, chosen), targets, (p.index(origins) > 0.85 * count).repeat(len(chosen))


def base(origins):
    return p.last[p.index(origins)] * (p.horizon <= 24)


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
    rng, groups = np.random.default_rng(0), np.arange(farms).reshape((1, -1) if hourly else (-1, 1))
    x, y, late = map(np.concatenate, zip(*(examples(power, chosen, rng) for chosen in groups), strict=True))
    usable = ~np.isnan(y)
    everything = lgb.Dataset(x[usable], y[usable], categorical_feature=[0], params=options)
    early, check = (everything.subset(np.flatnonzero(late[usable] == side).tolist()) for side in (False, True))
    asked = served.repeat(p.horizon)
    rows, said = features(asked, np.tile(np.arange(1, p.horizon + 1), len(served)), np.arange(farms)), []
    for objective in [{"objective": "l2"}, *({"objective": "quantile", "alpha": level} for level in knots)]:
        rounds, stop = 200, [lgb.early_stopping(25, verbose=False)]
        if not hourly:
            rounds = lgb.train(options | objective, early, 400, [check], callbacks=stop).best_iteration
        said.append(lgb.train(options | objective, everything, rounds).predict(rows) + base(asked).ravel())
    outputs.append(np.stack(said, -1).reshape(len(served), p.horizon, farms, -1))
output = np.concatenate(outputs)
p.save(output[..., 1:], output[..., 0], knots)
