"""Commands of the analyst. They need public files only."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sirenmdc.choices import Method, Sampler
from sirenmdc.errors import UserError
from sirenmdc.io.files import check_output
from sirenmdc.pipeline.runtime.devices import announce, share_machine

Output = Annotated[Path, Option(metavar="FILE", help="The file to write.")]
EventsOption = Annotated[Path, Option(metavar="E.h5", help="Posterior samples of the events.")]
InjectionsOption = Annotated[Path, Option(metavar="I.h5", help="Found injections.")]
MethodOption = Annotated[Method, Option(case_sensitive=False, help="The estimator.")]


def catalog(
    public: Annotated[Path, Argument(metavar="PUBLIC")],
    cut: Annotated[float, Option(help="Keep the events observed above this S/N.")],
    out: Output,
    samples: Annotated[
        int | None, Option(min=50, max=100_000, help="For each event; by default the challenge's.")
    ] = None,
    seed: Annotated[int | None, Option(min=0, help="By default the challenge's.")] = None,
) -> None:
    """Draw posterior samples for the events above a cut, from a challenge's public folder."""
    from sirenmdc.pipeline.steps.catalog import make_catalog

    check_output(out, *public.glob("*"))
    share_machine(4)  # More threads would only wait for the interpreter.
    make_catalog(public, cut, out, samples=samples, seed=seed)
    announce("catalog")


def loglike(
    events: EventsOption,
    injections: InjectionsOption,
    points: Annotated[Path, Option(metavar="P.csv", help="A column for each hyperparameter.")],
    out: Output,
    method: MethodOption = Method.MC,
    config: Annotated[
        Path | None, Option(help="Its fit.model, fit.lensing and memory_gb are used.")
    ] = None,
) -> None:
    """Evaluate the likelihood on every sample and injection, at each of the points."""
    import numpy as np

    from sirenmdc.config.loading import load
    from sirenmdc.io.consistency import check_pair
    from sirenmdc.io.events import EventsFile
    from sirenmdc.io.injections import read_injections
    from sirenmdc.io.tables import Table

    if method == Method.LATENT:
        raise UserError(
            "latent samples its event integrals and never evaluates them; use mc or kde"
        )
    check_output(out, events, injections, points)
    settings = load(config)
    model = settings.of_fit(method).model
    table = Table(points, model.names)
    for name, values in table.numbers.items():
        low, high = model.parameters[name].valid
        table.require((values >= low) & (values <= high), f"keep {name} in {low:g} to {high:g}")
    catalogue = EventsFile(events)
    found = read_injections(injections, catalogue.snr_cut)
    check_pair(catalogue, injections)

    share_machine()
    from sirenmdc.inference.fit import METHODS

    likelihood = METHODS[method].estimator.of(
        catalogue, found, model=model, memory_gb=settings.memory_gb
    )
    likelihood = likelihood if settings.fit.lensing else likelihood.ignoring_lensing()
    table.write(out, likelihood(np.column_stack(list(table.numbers.values())))._asdict())


def fit(
    events: EventsOption,
    injections: InjectionsOption,
    out: Output,
    method: MethodOption = Method.MC,
    sampler: Annotated[
        Sampler | None, Option(case_sensitive=False, help="By default auto, and gibbs for latent.")
    ] = None,
    config: Annotated[
        Path | None, Option(help="Its model, priors, fit, seed and memory_gb are used.")
    ] = None,
    variant: Annotated[str | None, Option(metavar="NAME", help="One of the config's.")] = None,
) -> None:
    """Sample the hyperparameters, and print the results. Run it again to resume."""
    from sirenmdc.config.loading import load
    from sirenmdc.io import hdf5

    check_output(out, events, injections, *filter(None, [config]))
    loaded = load(config)
    settings = loaded.of_fit(method.value, variant)
    settings = settings.with_sampler(sampler.value if sampler else settings.sampler)
    hdf5.check(events, "events")
    hdf5.check(injections, "injections")

    share_machine()
    from sirenmdc.pipeline.steps.fit import fit_or_fail
    from sirenmdc.report.results import results_text

    print(results_text(fit_or_fail(events, injections, settings, out, variant, loaded.memory_gb)))
    announce("fit")
