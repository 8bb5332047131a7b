"""Features by cohort: a pool of examples to train on, and the same features for origins to forecast."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from windahead import parallel
from windahead.clock import DAY
from windahead.features.cohorts import Cohorts
from windahead.features.features import Blackout, Features, Reader
from windahead.fleet.fleet import Known
from windahead.fleet.task import Task
from windahead.progress import bar
from windahead.stored import Stored

_ROWS_AT_ONCE = 24_000  # small enough for a batch's arrays to stay in the processor's cache


class Pool(NamedTuple):
    """Examples, with an axis for the cohort before those of `Features`. Its size is a budget, whatever the fleet's."""

    features: Features
    targets: Float[np.ndarray, "cohort origin seat lead"]
    folds: Int[np.ndarray, "cohort origin lead"]


class Inputs(Stored):
    reader: Reader
    cohorts: Cohorts

    @classmethod
    def fit(cls, task: Task) -> "Inputs":
        return cls(reader=Reader.fit(task), cohorts=Cohorts.fit(task))

    def pool(self, task: Task, rows: int, leads: int) -> Pool:
        """About `rows` (origin, farm, lead) examples, some of them with feeds hidden so that models learn to cope."""
        cohorts, seats = self.cohorts.seats.shape
        origins, rng, jobs = max(rows // (cohorts * seats * leads), 1), task.rng("pool"), []
        for cohort, farms in enumerate(self.cohorts.seats):
            known, drawn = task.draw_origins(origins, rng).of(farms), task.draw_leads(leads, origins, rng)
            for part in parallel.batches(origins, _ROWS_AT_ONCE // (seats * leads)):
                jobs.append((cohort, part, known.at(part), drawn[:, part], _blackout(known.at(part), rng)))

        def read(job: int) -> list[np.ndarray]:
            known, drawn, hidden = jobs[job][2:]
            targets, folds = task.continued(known, drawn)
            return [*self.reader(known, drawn, hidden), targets.transpose(1, 2, 0), folds.T]

        pool = [np.empty((cohorts, origins, *array.shape[1:]), array.dtype) for array in read(0)]

        def fill(job: int) -> None:
            for whole, part in zip(pool, read(job), strict=True):
                whole[jobs[job][:2]] = part
            advance(1)

        with bar("Gathering examples", len(jobs)) as advance:
            parallel.each(fill, range(len(jobs)))
        return Pool(Features(*pool[:4]), *pool[4:])

    def apply(
        self,
        known: Known,
        leads: Int[np.ndarray, "lead 1"],
        model: Callable[[Features, int], np.ndarray],
        no_measurements: bool = False,
        no_weather: bool = False,
    ) -> Float[np.ndarray, "lead origin farm output"]:
        """Run `model`, which maps a cohort's features and number to (origin, seat, lead, output), over a fleet."""
        result = None
        if len(self.cohorts.seats) > 1 and len(known.origins) == 1:
            known = known.read_once()
        for seating in self.cohorts.seatings(known.names):
            absent = seating.farms < 0
            hidden = Blackout(np.where(absent | no_measurements, np.inf, 0), absent | no_weather)
            seated = known.of(np.where(absent, seating.farms.max(), seating.farms))
            output = model(self.reader(seated, leads, hidden), seating.cohort).transpose(2, 0, 1, 3)
            if result is None:
                result = np.empty((*output.shape[:2], len(known.farms), output.shape[-1]), np.float32)
            result[:, :, seating.farms[seating.members]] = output[:, :, seating.members]
        return np.asarray(result)


def _blackout(known: Known, rng: np.random.Generator) -> Blackout:
    """Feeds that fail, for one farm or for all, for anything from a step to longer than any feature looks back."""
    shape = (len(known.origins), len(known.farms))
    silence = np.zeros(shape)
    for size, chance in ((shape, 0.02), ((shape[0], 1), 0.05)):
        length = np.exp(rng.uniform(np.log(known.step), np.log(100 * DAY), size))
        silence = np.maximum(silence, length * (rng.random(size) < chance))
    return Blackout(silence, (rng.random((shape[0], 1)) < 0.01) | (rng.random(shape) < 0.003))
