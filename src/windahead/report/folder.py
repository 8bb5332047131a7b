"""The folder of a backtest's results."""

from pathlib import Path

from windahead import files
from windahead.evaluation.backtest import Backtest
from windahead.evaluation.papers.claims import Reproduction
from windahead.io import outputs
from windahead.report.page import backtest_page

BACKTEST_FILES = ("forecasts.parquet", "scores.csv", "clusters.csv", "notices.csv", "settings.json", "report.html")
CLAIMS_FILES = ("claims.csv", "rmse.csv")
_SIGNS_OF_A_BACKTEST = ("forecasts.parquet", "settings.json", "report.html")
# Tables that only some backtests write. One left by an earlier backtest would pass for this one's.
_OPTIONAL_TABLES = {"joint", "ramp_scores", "costs", "inputs", "components", "attention", "branches", "claims", "rmse"}


def write_backtest(backtest: Backtest, folder: Path) -> None:
    """Write the report, the forecasts and every table, in place of an earlier backtest's. Other files stay."""
    held_a_backtest = all((folder / name).is_file() for name in _SIGNS_OF_A_BACKTEST)
    tables = {
        "scores": backtest.scores,
        "clusters": backtest.fleet.labelled(backtest.clusters),
        "notices": backtest.notices,
        "lost_energy": backtest.lost_energy,
        **backtest.judgements,
        **backtest.explanations,
    }
    with outputs.staged_folder(folder) as draft:
        files.write_tables(tables, draft)
        files.write_table(backtest.forecasts, draft / "forecasts.parquet")
        files.write_json(backtest.settings, draft / "settings.json")
        (draft / "report.html").write_text(backtest_page(backtest), encoding="utf-8")

    if held_a_backtest:
        for name in _OPTIONAL_TABLES - set(tables):
            stale = folder / f"{name}.csv"
            if outputs.may_replace(stale, name):
                stale.unlink(missing_ok=True)


def write_claims(reproduction: Reproduction, folder: Path) -> None:
    """Add a reproduction's two tables to the folder of its backtest."""
    fleet = reproduction.backtest.fleet
    tables = {"claims": fleet.labelled(reproduction.claims), "rmse": fleet.labelled(reproduction.rmse)}
    with files.staged(folder) as draft:
        files.write_tables(tables, draft)
