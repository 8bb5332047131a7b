"""Weather from any sources and heights in one form, scaled by what training saw."""

from typing import Any

import numpy as np
from jaxtyping import Float, Int

from windahead import arrays, physics
from windahead.fleet.fleet import Known
from windahead.fleet.names import positions
from windahead.fleet.task import Task
from windahead.io.schema import nearest_hub
from windahead.stored import Stored

AIR = ("temperature_c", "pressure_hpa", "humidity_pct")
_ORIGINS = 1500


class Source(Stored):
    """One weather model: its hub-height wind, and the mean (by farm) and deviation of each of its variables."""

    name: str
    speed: str
    direction: str
    means: dict[str, Float[np.ndarray, " farm"]]
    deviations: dict[str, float]

    @property
    def others(self) -> list[str]:
        return [name for name in self.means if name != self.speed and not name.startswith("wind_direction")]


class WeatherScale(Stored):
    """Reads the sources that had data in training, and averages those that have it at an origin."""

    farms: list[str]
    sources: list[Source]

    @classmethod
    def fit(cls, task: Task) -> "WeatherScale":
        rng = task.rng("weather")
        known = task.draw_origins(_ORIGINS, rng)
        offsets = task.draw_leads(1, _ORIGINS, rng)[0] * task.step
        sources = []
        for source, variables in known.weather_variables.items():
            means, deviations = {}, {}
            for name in variables:
                values = known.weather(source, [name], offsets)[0]
                if not np.isnan(values).all():
                    by_farm = arrays.mean(values.astype(np.float64), 0)
                    usual = arrays.mean(by_farm, 0)
                    means[name] = arrays.fill(np.append(by_farm, usual), usual).astype(np.float32)
                    deviations[name] = float(np.sqrt(arrays.mean((values - by_farm) ** 2, (0, 1)))) or 1.0
            if means:
                speed, direction = nearest_hub(list(means), "speed"), nearest_hub(list(means), "direction", "_sin")
                sources.append(
                    Source(name=source, speed=speed, direction=direction, means=means, deviations=deviations)
                )
        return cls(farms=known.names, sources=sources)

    @property
    def others(self) -> list[str]:
        return sorted({name for source in self.sources for name in source.others})

    def wind(
        self, known: Known, offsets: Int[np.ndarray, "*offset #origin"]
    ) -> Float[np.ndarray, "3 *offset origin farm"]:
        """Speed as a multiple of the farm's mean, and the sine and cosine of the direction."""
        slots, read = positions(known.names, self.farms), []
        for source in self.sources:
            names = [source.speed, f"{source.direction}_sin", f"{source.direction}_cos"]
            read.append(known.weather(source.name, names, offsets))
            if source.speed:
                read[-1][0] /= np.maximum(source.means[source.speed][slots], 0.1)
        return _borrow(_combine(read))

    @property
    def quantities(self) -> list[str]:
        return ["wind_speed"] * any(source.speed for source in self.sources) + [n for n in AIR if n in self.others]

    def physical(
        self, known: Known, names: list[str], offsets: Int[np.ndarray, "*offset #origin"]
    ) -> Float[np.ndarray, "name *offset origin farm"]:
        """Some of `quantities` in their own units, with each source moved to the level of the first that has them."""
        slots, read, levels = positions(known.names, self.farms), [], dict[str, Any]()
        for source in self.sources:
            columns = [source.speed if name == "wind_speed" else name for name in names]
            read.append(known.weather(source.name, columns, offsets))
            for values, name, column in zip(read[-1], names, columns, strict=True):
                own = source.means[column][slots] if column in source.means else np.float32("nan")
                level = levels.setdefault(name, own) if column in source.means else own
                values += (level - own) * (values / np.maximum(own, 0.1) if name == "wind_speed" else 1)
        return _borrow(_combine(read))

    def air(
        self, known: Known, offsets: Int[np.ndarray, "*offset #origin"]
    ) -> tuple[Float[np.ndarray, "*offset origin farm"], Float[np.ndarray, "other *offset origin farm"]]:
        """The factor that corrects speed for density, and every other variable in deviations from the farm's mean."""
        slots, others, read = positions(known.names, self.farms), self.others, []
        for source in self.sources:
            values = known.weather(source.name, others, offsets)
            air = [values[others.index(name)] if name in source.others else np.nan for name in AIR]
            usual = [source.means[name][slots] if name in source.others else np.nan for name in AIR]
            factor = physics.density_corrected_speed(1, physics.STANDARD_DENSITY * _density(*air) / _density(*usual))
            for row, name in zip(values, others, strict=True):
                row -= source.means[name][slots] if name in source.others else np.nan
                row /= source.deviations.get(name, 1.0)
            factor = np.broadcast_to(factor.astype(np.float32), (1, *values.shape[1:]))
            read.append(np.concatenate([factor, values.clip(-5, 5)]))
        combined = _borrow(_combine(read))
        return arrays.fill(combined[0], 1), combined[1:]


def _density(temperature: np.ndarray | float, pressure: np.ndarray | float, humidity: np.ndarray | float) -> np.ndarray:
    """Density where the temperature is known; standard pressure and half-saturated air stand in for the rest."""
    return physics.air_density(temperature, np.nan_to_num(pressure, nan=1013.25), np.nan_to_num(humidity, nan=50))


def _combine(read: list[np.ndarray]) -> np.ndarray:
    return read[0] if len(read) == 1 else arrays.mean(np.stack(read), 0)


def _borrow(values: np.ndarray) -> np.ndarray:
    """Give farms without weather the mean of the farms that are read with them."""
    gaps = np.isnan(values)
    if gaps.any() and values.shape[-1] > 1:
        some = gaps.any(-1)
        values[some] = arrays.fill(values[some], arrays.mean(values[some], -1, keepdims=True))
    return values
