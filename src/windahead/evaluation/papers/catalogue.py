"""The papers by name."""

from windahead.errors import InputError, choices
from windahead.evaluation.papers import msin, stan
from windahead.evaluation.papers.experiment import Paper

PAPERS = {
    "stan": Paper(stan.simulated_fleet, stan.experiment, stan.judge),
    "msin": Paper(msin.simulated_fleet, msin.experiment, msin.judge),
}


def paper_named(name: str) -> Paper:
    """One of `PAPERS`, in any case."""
    paper = PAPERS.get(name.strip().lower())
    if paper is None:
        raise InputError(f"There is no paper '{name}'. {choices(name, PAPERS)}", argument="paper", value=name)
    return paper
