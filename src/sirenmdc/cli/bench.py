"""The command that measures what the methods cost."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sirenmdc.choices import Method
from sirenmdc.errors import UserError

_SIZES = (1000, 3000, 10_000, 30_000, 100_000)


def bench(
    folder: Annotated[Path, Argument(metavar="DIR", help="A challenge that has its catalogues.")],
    size: Annotated[
        list[int] | None, Option(min=10, help="A number of events; repeat it for several.")
    ] = None,
    method: Annotated[
        list[Method] | None, Option(case_sensitive=False, help="By default the config's.")
    ] = None,
    config: Annotated[
        Path | None, Option(help="Its methods, priors, fit, seed and memory_gb are used.")
    ] = None,
    calls_only: Annotated[
        bool, Option("--calls-only", help="Time no fits, and calls at the catalogue's own mc fit.")
    ] = False,
) -> None:
    """Time calls and whole fits on parts of the largest catalogue, for the report's next run."""
    import numpy as np

    from sirenmdc.blinding.challenge import Layout
    from sirenmdc.config.loading import load
    from sirenmdc.io.bench import FILE_NAME, Bench
    from sirenmdc.io.consistency import check_pair
    from sirenmdc.io.events import EventsFile
    from sirenmdc.io.files import existing
    from sirenmdc.io.posterior import Posterior
    from sirenmdc.pipeline.benching import Subject, measurements

    settings = load(config)
    injections = existing(Layout(folder).injections)
    counts = {len(EventsFile(path)): path for path in Layout(folder).catalogs()}
    most = max(counts, default=0)
    sizes = sorted(set(size or [*(n for n in _SIZES if n < most), max(most, 1)]))
    if sizes[-1] > most:
        raise UserError(f"the largest catalogue in {folder} has {most} events; ask for no more")
    fits = [settings.of_fit(name) for name in dict.fromkeys(method or settings.methods)]
    for one in fits:
        one.check_installed()
    check_pair(EventsFile(counts[most]), injections)
    subject, rows = Subject(counts[most], injections, settings.memory_gb), []
    earlier = []
    if calls_only:
        if (folder / FILE_NAME).exists():
            earlier = [r for r in zip(*Bench.read(folder / FILE_NAME), strict=True) if r[3] > 0]
        fitted = Posterior.read(folder / "fits" / counts[most].parent.name / "mc/posterior.h5")
        if set(fitted.samples) != set(fits[0].priors):
            raise UserError("the mc fit failed, or is of another model; give its --config")
        subject = subject._replace(
            points=np.column_stack([fitted.samples[k] for k in fits[0].priors])
        )
    print("method    events   ms a call   s a fit   peak GB")
    for row in measurements(subject, fits, sizes):
        rows.append(row)
        print(f"{row[0]:8}{row[1]:8}{1e3 * row[2]:12.3g}{row[3]:10.0f}{row[4]:10.1f}", flush=True)
        # A whole fit's row took long, and one of calls alone does not replace it.
        kept = {one[:2]: one for one in [*rows, *earlier]}
        Bench(*map(np.array, zip(*sorted(kept.values()), strict=True))).write(
            folder / FILE_NAME, {}
        )
