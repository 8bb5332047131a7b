"""Weather from any sources and heights in one form, scaled by what training saw."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from pydantic import Field

from windahead import arrays, physics
from windahead.features.source import LEAST_MEAN_SPEED, Offsets, Source
from windahead.fleet.fleet import Known
from windahead.fleet.names import positions
from windahead.fleet.task import Task
from windahead.stored import Stored

AIR = ("temperature_c", "pressure_hpa", "humidity_pct")
_ORIGINS = 1500  # from which the means and deviations are taken
_MOST_DEVIATIONS = 5  # an anomaly is cut off here, so that one wild value cannot swamp a model
_USUAL_PRESSURE_HPA, _USUAL_HUMIDITY_PCT = 1013.25, 50  # for the density, where a source gives only the temperature


class Air(NamedTuple):
    """`density_factor` turns a speed into the one that carries the same power in the farm's usual air."""

    density_factor: Float[np.ndarray, "*offset origin farm"]
    anomalies: Float[np.ndarray, "other *offset origin farm"]  # standard deviations from the farm's mean


class WeatherScale(Stored):
    """Reads the sources that had data in training, and averages those that have it at an origin."""

    farms: list[str] = Field(description="The farms that the means are for.")
    sources: list[Source] = Field(description="The sources that had data in training.")

    @classmethod
    def fit(cls, task: Task) -> "WeatherScale":
        rng = task.rng("weather")
        known = task.draw_origins(_ORIGINS, rng)
        offsets = task.draw_leads(1, _ORIGINS, rng)[0] * task.step
        sources = [Source.fit(known, name, offsets) for name in known.weather_variables]
        return cls(farms=known.names, sources=[source for source in sources if source.means])

    @property
    def others(self) -> list[str]:
        """The variables of `Air.anomalies`, in order."""
        return sorted({name for source in self.sources for name in source.others})

    @property
    def quantities(self) -> list[str]:
        """What `physical` can give."""
        air = [name for name in AIR if name in self.others]
        return ["wind_speed", *air] if any(source.speed for source in self.sources) else air

    def usual(self, quantity: str) -> float:
        """The mean of one of `quantities` over all farms, in its own unit."""
        means = (source.means.get(_column(source, quantity)) for source in self.sources)
        return float(next(by_farm for by_farm in means if by_farm is not None)[-1])

    def read(
        self, source: Source, known: Known, variables: Sequence[str], offsets: Offsets
    ) -> Float[np.ndarray, "variable *offset origin farm"]:
        """Some of a source's variables as training saw them. Every model reads its weather through this."""
        feeds = self.feeds(source, known)
        values = source.read(known, feeds[0], self.farms, variables, offsets)
        for feed in feeds[1:]:
            values = arrays.fill(values, source.read(known, feed, self.farms, variables, offsets))
        return values

    def source_named(self, name: str) -> Source | None:
        return next((source for source in self.sources if source.name == name), None)

    def feeds(self, source: Source, known: Known) -> list[str]:
        """The names under which a source is looked for: its own and, if it was the only one, the only other."""
        others = [name for name in known.weather_variables if name != source.name]
        return [source.name, *others] if len(self.sources) == len(others) == 1 else [source.name]

    def is_known(self, known: Known, offsets: Offsets) -> Bool[np.ndarray, "*offset origin"]:
        """Whether any farm has wind at the offsets, which the others can then borrow."""
        speeds = [self.read(source, known, [source.speed], offsets)[0] for source in self.sources]
        return np.asarray(~np.isnan(speeds).all((0, -1)))

    def wind(self, known: Known, offsets: Offsets) -> Float[np.ndarray, "3 *offset origin farm"]:
        """Speed as a multiple of the farm's mean, and the sine and cosine of the direction."""
        slots = positions(known.names, self.farms)
        by_source = []
        for source in self.sources:
            columns = [source.speed, f"{source.direction}_sin", f"{source.direction}_cos"]
            wind = self.read(source, known, columns, offsets)
            if source.speed:
                wind[0] /= np.maximum(source.means[source.speed][slots], LEAST_MEAN_SPEED)
            by_source.append(wind)
        return _combined(by_source)

    def speed(self, known: Known, offsets: Offsets) -> Float[np.ndarray, "*offset origin farm"]:
        """The speed of `wind` alone."""
        return self.wind(known, offsets)[0]

    def physical(
        self, known: Known, names: list[str], offsets: Offsets
    ) -> Float[np.ndarray, "name *offset origin farm"]:
        """Some of `quantities` in their own units. Each source is moved to the mean of the first that has them."""
        slots = positions(known.names, self.farms)
        first_means: dict[str, np.ndarray] = {}
        by_source = []
        for source in self.sources:
            columns = [_column(source, name) for name in names]
            by_source.append(self.read(source, known, columns, offsets))
            for values, name, column in zip(by_source[-1], names, columns, strict=True):
                if column not in source.means:
                    values[...] = np.nan
                    continue
                own_mean = source.means[column][slots]
                shift = first_means.setdefault(name, own_mean) - own_mean
                if name == "wind_speed":  # in proportion, so that a calm stays a calm
                    values += shift * (values / np.maximum(own_mean, LEAST_MEAN_SPEED))
                else:
                    values += shift
        return _combined(by_source)

    def air(self, known: Known, offsets: Offsets) -> Air:
        slots = positions(known.names, self.farms)
        others = self.others
        by_source = []
        for source in self.sources:
            values = self.read(source, known, others, offsets)
            factor = _density_factor(source, dict(zip(others, values, strict=True)), slots)
            for row, name in zip(values, others, strict=True):
                row -= source.means[name][slots] if name in source.others else np.nan
                row /= source.deviations.get(name, 1.0)
            anomalies = values.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
            by_source.append(np.concatenate([np.broadcast_to(factor, (1, *values.shape[1:])), anomalies]))
        combined = _combined(by_source)
        return Air(density_factor=arrays.fill(combined[0], 1), anomalies=combined[1:])


def _column(source: Source, quantity: str) -> str:
    return source.speed if quantity == "wind_speed" else quantity


def _density_factor(source: Source, values: dict[str, np.ndarray], slots: np.ndarray) -> np.ndarray:
    """NaN where the source gives no temperature."""
    now = _density(*(values[name] if name in source.others else np.nan for name in AIR))
    usual = _density(*(source.means[name][slots] if name in source.others else np.nan for name in AIR))
    return physics.density_corrected_speed(1, physics.STANDARD_DENSITY * now / usual).astype(np.float32)


def _density(temperature: np.ndarray | float, pressure: np.ndarray | float, humidity: np.ndarray | float) -> np.ndarray:
    pressure = np.nan_to_num(pressure, nan=_USUAL_PRESSURE_HPA)
    humidity = np.nan_to_num(humidity, nan=_USUAL_HUMIDITY_PCT)
    return physics.air_density(temperature, pressure, humidity)


def _combined(by_source: list[Float[np.ndarray, "*any farm"]]) -> Float[np.ndarray, "*any farm"]:
    """The mean of the sources that have a value. A farm that has none gets the mean of the farms read with it."""
    values = by_source[0] if len(by_source) == 1 else arrays.mean(np.stack(by_source), 0)
    gaps = np.isnan(values)
    if gaps.any() and values.shape[-1] > 1:
        some_lack = gaps.any(-1)
        of_the_rest = arrays.mean(values[some_lack], -1, keepdims=True)
        values[some_lack] = arrays.fill(values[some_lack], of_the_rest)
    return values
