"""Weather over a map: sums of waves that drift downwind, and forecasts of them that lose track as the lead grows."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

WAVES = 96
DRIFT_KMH = 40.0  # from west to east


@dataclass(frozen=True)
class Air:
    """At 100 m for the wind and at the ground for the rest."""

    wind_speed: np.ndarray
    wind_direction: np.ndarray
    temperature_c: np.ndarray
    pressure_hpa: np.ndarray
    humidity_pct: np.ndarray


class Atmosphere:
    """Waves from 60 km to 6,000 km long. Pressure is their sum, and the wind blows along its contours."""

    def __init__(self, east_km: np.ndarray, north_km: np.ndarray, rng: np.random.Generator):
        self.length = np.geomspace(60, 6000, WAVES)
        heading = rng.uniform(0, 2 * np.pi, WAVES)
        east, north = (2 * np.pi / self.length * along(heading) for along in (np.cos, np.sin))
        self.rate = east * DRIFT_KMH + 2 * np.pi / self.length * rng.normal(0, 12, WAVES)  # radians an hour
        self.start = rng.uniform(0, 2 * np.pi, WAVES)
        size = self.length**0.55 / np.sqrt((self.length**1.1).sum() / 4)
        pattern = np.exp(1j * (east[:, None] * east_km + north[:, None] * north_km))
        pressure = size * self.length / np.sqrt(((size * self.length) ** 2).sum() / 2)
        amplitudes = [-1j * size * np.sin(heading), 1j * size * np.cos(heading), pressure, 1j * pressure]
        fields = np.stack([amplitude[:, None] * pattern for amplitude in amplitudes])
        self.fields = np.concatenate([fields.real, -fields.imag], 1).astype(np.float32)

    def actual(self, hours: Float[np.ndarray, " time"]) -> Air:
        """The weather at `hours` since 1970."""
        return self._air(hours, np.exp(1j * (self.start - self.rate * hours[:, None])))

    def forecast(
        self, issued: Float[np.ndarray, " run"], leads: Float[np.ndarray, " lead"], rng: np.random.Generator
    ) -> Air:
        """Runs, one after another. Each misplaces each wave, more with the lead, and cannot see the shortest ones."""
        hours = issued[:, None] + leads
        doubt = (0.2 + 0.012 * leads[:, None]) * (1500 / self.length) ** 0.5
        error = rng.standard_normal((len(issued), 1, WAVES)) * doubt
        waves = np.exp(1j * (self.start - self.rate * hours[..., None] + error) - (120 / self.length) ** 2)
        return self._air(hours.ravel(), waves.reshape(-1, WAVES))

    def _air(self, hours: np.ndarray, waves: np.ndarray) -> Air:
        east, north, pressure, warmth = np.hstack([waves.real, waves.imag]).astype(np.float32) @ self.fields
        winter, night = (np.cos(2 * np.pi * hours[:, None] / period).astype(np.float32) for period in (8766, 24))
        east, north = 3.5 + 4.6 * east, 1.0 + 4.6 * north
        return Air(
            wind_speed=np.hypot(east, north) * (1 + 0.15 * winter + 0.06 * night),
            wind_direction=np.degrees(np.arctan2(-east, -north)) % 360,
            temperature_c=10 - 9 * winter - 3 * night + 3 * warmth,
            pressure_hpa=1005 + 9 * pressure,
            humidity_pct=(72 + 10 * night - 9 * pressure).clip(15, 100),
        )
