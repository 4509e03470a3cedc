"""`predstate reproduce`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from predstate.cli.progress import progress_bars
from predstate.cli.shared import Json, answer, flat
from predstate.errors import InputError
from predstate.options.fitted import FittedOptions
from predstate.options.online import OnlineOptions
from predstate.options.settings import changed
from predstate.options.spectral import SpectralOptions


def reproduce(
    *experiment: str,
    out: Path | None = None,
    listing: Annotated[bool, Parameter(name="--list", negative="")] = False,
    quick: Annotated[bool, Parameter(negative="")] = False,
    seed: int = 0,
    seeds: int | None = None,
    share: float = 1.0,
    problem: Annotated[tuple[str, ...], Parameter(negative="")] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    as_json: Json = False,
    spectral: Annotated[SpectralOptions, flat("In place of Table 7.2")] = SpectralOptions(),
    fitted: Annotated[FittedOptions, flat("In place of Table 7.1")] = FittedOptions(),
    online: Annotated[OnlineOptions, flat("In place of Table 7.1")] = OnlineOptions(),
) -> None:
    """Rerun a paper's experiment, and write its plot and its measurements.

    Parameters
    ----------
    experiment
        One or more names from --list.
    out
        The folder for NAME.png and NAME.csv.
    listing
        Name the experiments.
    quick
        Run a tiny version, to check that it works.
    seed
        The first seed.
    seeds
        How many seeds to run.
    share
        Sample this share of the paper's episodes.
    problem
        Run only this panel of a thesis figure. It repeats.
    jobs
        How many cores to use. The default is all.
    scheduler
        The address of a Dask scheduler to spread a thesis figure's seeds over.
    """
    from predstate.api import reproduce as api

    if listing:
        titles = api.experiments()
        text = "\n".join(f"{name:16}{title}" for name, title in titles.items())
        answer(as_json, {"experiments": titles}, text)
        return
    if out is None:
        raise InputError("give an experiment and --out DIR, or --list to name the experiments")
    with progress_bars():
        summary = api.reproduce(
            experiment,
            out,
            quick=quick,
            seed=seed,
            seeds=seeds,
            share=share,
            problems=problem,
            jobs=jobs,
            scheduler=scheduler,
            **changed(spectral, fitted, online),
        ).summary()
    row = "{experiment}  {panel:11} {series:24} {measure} {mean:.4g} ± {error:.2g}"
    ends = [row.format(**end) for end in summary["results"]]
    answer(as_json, summary, "\n".join([*ends, f"Wrote {', '.join(summary['files'])}"]))
