from pathlib import Path
from typing import Annotated

from predstate.cli.progress import progress_bars
from predstate.cli.shared import Json, answer, flat
from predstate.errors import require
from predstate.options.log import LogOptions
from predstate.options.settings import changed
from predstate.options.spectral import SpectralOptions


def learn(
    source: str,
    /,
    *,
    out: Path,
    model: str = "auto",
    see_rewards: bool = True,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    log: Annotated[LogOptions, flat("Reading a log")] = LogOptions(),
    spectral: Annotated[SpectralOptions, flat("TPSR and CPSR")] = SpectralOptions(),
    as_json: Json = False,
) -> None:
    """Learn the model alone.

    Parameters
    ----------
    source
        A log.
    out
        The .npz file to write.
    model
        auto, refined, tpsr or cpsr.
    see_rewards
        Whether rewards update the state.
    seed
        Results depend on the seed, not on the jobs.
    jobs
        How many cores to use. The default is all.
    scheduler
        The address of a Dask scheduler to spread the work over.
    """
    from predstate.api.learn import learn
    from predstate.io.outputs import check_outputs, log_files, writing
    from predstate.io.store import save

    require(out.suffix.lower() == ".npz", f"--out {out}: end the name in .npz")
    check_outputs([out], log_files(source))
    options = {"see_rewards": see_rewards, "seed": seed, "jobs": jobs, "scheduler": scheduler}
    with progress_bars():
        found = learn(source, model, **options, **changed(log, spectral))
    with writing([out]):
        save(found, out)
    summary = {"rank": found.rank, "out": str(out)}
    answer(as_json, summary, f"Wrote a model of rank {found.rank} to {out}.")
