"""What the networks lean on, found by taking each kind of input away."""

import numpy as np
import polars as pl
from jaxtyping import Float

from windahead.clock import MINUTE
from windahead.features.feature_set import CohortValues, FeatureSet
from windahead.fleet.fleet import Known
from windahead.models.fleetnet.ensemble import Outputs, mean_output
from windahead.models.fleetnet.network import Network

_LEADS = 12  # spread evenly in the logarithm over the horizon


def effects_of_inputs(networks: list[Network], features: FeatureSet, known: Known) -> pl.DataFrame:
    """For each kind of input and lead, how far the networks' mean moves without it, as a share of capacity."""
    leads = np.unique(np.geomspace(1, features.horizon, _LEADS).round().astype(int))
    is_time_of_day = np.array([feature.name.startswith("hour_") for feature in features.timing])

    def mean(
        networks: list[Network] = networks, no_readings: bool = False, no_weather: bool = False, no_hour: bool = False
    ) -> Float[np.ndarray, "lead origin farm"]:
        def of_cohort(values: CohortValues) -> Outputs:
            batch = values.batch()
            if no_hour:
                batch = batch._replace(timing=batch.timing * ~is_time_of_day)
            return mean_output(networks, batch, values.seating.cohort)

        outputs = features.over_fleet(
            known, leads[:, None], of_cohort, hide_readings=no_readings, hide_weather=no_weather
        )
        return outputs[..., 0]

    without = {"measurements": mean(no_readings=True), "time of day": mean(no_hour=True)}
    if features.curves:
        without["weather"] = mean(no_weather=True)
    if len(known.farms) > 1:
        without["single neighbours"] = mean([network.without_neighbours() for network in networks])

    with_everything = mean()
    effects = {name: np.abs(means - with_everything).mean((1, 2)) for name, means in without.items()}
    table = pl.DataFrame({"unit": "all farms", "lead_minutes": leads * known.step // MINUTE, **effects})
    return table.unpivot(index=["unit", "lead_minutes"], variable_name="input", value_name="effect")
