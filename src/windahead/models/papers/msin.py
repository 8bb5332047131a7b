"""The multi-step Informer: Informers for wind and air correct an Informer for power, through the dynamic pressure."""

from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl
from pydantic import Field

from windahead import clock
from windahead.features.channels import COVARIATES, POWER
from windahead.features.windows import Window, Windows
from windahead.fleet.fleet import Known
from windahead.fleet.task import Task
from windahead.models.base import Fit
from windahead.models.nn import trainer
from windahead.models.nn.weights import Weights
from windahead.models.papers.informer import InformerNetwork
from windahead.models.papers.msin_network import (
    MsinInputs,
    MsinNetwork,
    MsinParts,
    MsinSettings,
    branches_of,
    correction_terms,
)
from windahead.models.papers.network import Shape
from windahead.models.papers.training import NetworkJob, UnitExamples, apply, examples, forecast, train
from windahead.models.papers.windowed import Windowed
from windahead.progress import log


class Msin(Windowed):
    """Informers for wind speed and pressure, trained first and frozen, correct an Informer for power."""

    settings_type: ClassVar = MsinSettings
    prefer_measured: ClassVar = True

    branches: list[list[Weights]] = Field(
        description="For each unit, the weights of each pre-trained branch, in the order of the quantities."
    )

    @classmethod
    def fit(cls, task: Task, settings: MsinSettings) -> Fit:  # type: ignore[override]
        windows, shape = cls.prepare(task, settings, settings.quantities)
        _warn_of_lacking_branches(settings, windows)
        units = examples(task, windows)
        frozen = pretrain(task, windows, shape, settings, units)

        rng = task.rng("networks")
        jobs = []
        for slot, unit in enumerate(units):
            network = MsinNetwork(rng, shape, settings, branches_of(windows))
            inputs = _inputs(windows, slot, unit.x, frozen[slot])
            jobs.append(NetworkJob(network, inputs, unit.power, unit.held_out))
        networks = train(jobs, task, settings, "msin")

        model = cls(
            settings=settings.model_dump(),
            shape=shape,
            windows=windows,
            weights=[trainer.weights_of(net) for net in networks],
            branches=[list(map(trainer.weights_of, of_unit)) for of_unit in frozen],
        )
        return Fit(model, [model])

    def blank(self) -> MsinNetwork:
        settings = MsinSettings.model_validate(self.settings)
        return MsinNetwork(np.random.default_rng(0), self.shape, settings, branches_of(self.windows))

    @cached_property
    def _frozen(self) -> list[list[InformerNetwork]]:
        """Each unit's pre-trained branches."""
        rng = np.random.default_rng(0)
        settings = MsinSettings.model_validate(self.settings)
        blanks = [branch.network(rng, self.shape, settings) for branch in branches_of(self.windows)]
        return [list(map(trainer.with_weights, blanks, of_unit)) for of_unit in self.branches]

    def inputs(self, known: Known, slot: int) -> MsinInputs:
        return _inputs(self.windows, slot, self.windows.read(known, slot), self._frozen[slot])

    def explain(self, known: Known) -> dict[str, pl.DataFrame]:
        """`branches`: the uncorrected forecast, each branch's forecast, what each term added, and the sum."""
        lead_seconds = np.arange(1, self.shape.horizon + 1) * known.step
        zone = known.fleet.timezone
        origins = clock.datetimes(known.origins.repeat(len(lead_seconds)), zone)
        times = clock.datetimes((known.origins[:, None] + lead_seconds).ravel(), zone)

        tables = []
        results = self.run(known, MsinNetwork.parts)
        for name, capacity, (slot, parts) in zip(known.names, known.capacity, results, strict=True):
            columns = self._columns(parts, slot, capacity)
            tables.append(pl.DataFrame({"origin": origins, "time": times, "unit": name, **columns}))
        return {"branches": pl.concat(tables)}

    def _columns(self, parts: MsinParts, slot: int, capacity_mw: float) -> dict[str, np.ndarray]:
        """The parts of one unit's forecasts, which have the origins first, with a value for each origin and lead."""
        unit = self.windows.unit(slot)
        uncorrected_mw = capacity_mw * unit.share(np.asarray(parts.uncorrected))
        added_mw = capacity_mw * unit.span[POWER] * parts.added

        columns = {"uncorrected_mw": uncorrected_mw}
        for branch, quantity in enumerate(self.windows.quantities):
            columns[quantity] = np.asarray(parts.quantities[:, branch])
        for index, term in enumerate(correction_terms(self.windows.quantities)):
            columns[f"added_by_{term}_mw"] = added_mw[:, index]
        columns["corrected_mw"] = uncorrected_mw + added_mw.sum(1)
        return {name: values.ravel() for name, values in columns.items()}


def pretrain(
    task: Task, windows: Windows, shape: Shape, settings: MsinSettings, units: list[UnitExamples]
) -> list[list[InformerNetwork]]:
    """For each unit, an Informer for each branch, trained to forecast that branch's own quantity.

    A unit's list is empty if the settings ask for no pre-training.
    """
    branches = branches_of(windows)
    if not settings.pretrain or not branches:
        return [[] for _ in units]

    rng = task.rng("branches")
    jobs = []
    for slot, unit in enumerate(units):
        outcomes = windows.outcomes(unit.known, slot, task.until)
        for index, branch in enumerate(branches):
            network = branch.network(rng, shape, settings)
            jobs.append(NetworkJob(network, branch.window(unit.x, axis=1), outcomes[:, index], unit.held_out))
    trained = train(jobs, task, settings, "the branches of msin")
    return [trained[first : first + len(branches)] for first in range(0, len(trained), len(branches))]


def _inputs(windows: Windows, slot: int, x: Window, frozen: list[InformerNetwork]) -> MsinInputs:
    """A unit's windows, with the scales of its branches and the forecasts of the `frozen` ones."""
    origins = len(x.past)
    branches = branches_of(windows)
    forecasts = np.zeros((origins, len(frozen), windows.horizon), np.float32)
    for index, net in enumerate(frozen):
        forecasts[:, index] = apply(forecast, net, branches[index].window(x, axis=1))

    unit = windows.unit(slot)
    low = np.tile(unit.low[COVARIATES].astype(np.float32), (origins, 1))
    span = np.tile(unit.span[COVARIATES].astype(np.float32), (origins, 1))
    return MsinInputs(x, low, span, forecasts)


def _warn_of_lacking_branches(settings: MsinSettings, windows: Windows) -> None:
    lacking = [name for name in settings.quantities if name not in windows.quantities]
    if not lacking:
        return
    left = f"branches for {', '.join(windows.quantities)} only" if windows.quantities else "no branches, like informer"
    log.warning(f"The fleet has no {' and no '.join(lacking)}, measured or forecast, so msin has {left}.")
