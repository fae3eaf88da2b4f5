"""Commands that take other people's files in, and give ours out."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sirenmdc.choices import Pipeline, Results
from sirenmdc.cli.analysis import Output
from sirenmdc.errors import UserError
from sirenmdc.io.files import check_output
from sirenmdc.models.parameters import ordered


class Unit(StrEnum):
    MPC = "mpc"
    GPC = "gpc"


class Frame(StrEnum):
    SOURCE = "source"
    DETECTOR = "detector"


def import_(
    files: Annotated[list[Path], Argument(metavar="FILE...")],
    out: Output,
    label: Annotated[str | None, Option(help="Which analysis, in files of several.")] = None,
    prior: Annotated[
        str | None, Option(help="On the distance: dl2, flat, source-frame or comoving-volume.")
    ] = None,
    distance_unit: Annotated[
        Unit | None, Option(case_sensitive=False, help="For a file that does not state it.")
    ] = None,
    observing_time: Annotated[
        float | None, Option(min=1e-9, help="In years; LVK injections bring their own.")
    ] = None,
    snr_cut: Annotated[
        float | None,
        Option(min=0, help="That events or injections passed, if a cut selected them."),
    ] = None,
    far: Annotated[
        float | None, Option(min=1e-30, help="An LVK injection is found below this; 1 a year.")
    ] = None,
    snr_threshold: Annotated[
        float | None, Option(min=1e-9, help="Or above this, if no search saw it; 10.")
    ] = None,
    total_generated: Annotated[
        float | None, Option(min=1, help="For injections whose file does not say.")
    ] = None,
    frame: Annotated[
        Frame | None, Option(case_sensitive=False, help="Of the density of CHIMERA's injections.")
    ] = None,
) -> None:
    """Convert other people's posterior samples, or their injections, for `fit`."""
    from sirenmdc.exchange import events_in, injections_in
    from sirenmdc.exchange.pe_priors import Stated
    from sirenmdc.pipeline.exchanging import import_files

    check_output(out, *files)
    stated = Stated.from_option(prior) if prior else None
    of_events = events_in.Options(label, stated, distance_unit, len(files) == 1)
    of_injections = injections_in.Options(far, snr_threshold, total_generated, frame, snr_cut)
    print(f"{out}: {import_files(files, out, of_events, of_injections, observing_time)}")


def export(
    form: Annotated[
        str,
        Option(
            "--format",
            help=f"For a catalogue {', '.join(Pipeline)}; for a posterior {', '.join(Results)}.",
        ),
    ],
    out: Annotated[Path, Option(help="A folder for a catalogue, or a file for a posterior.")],
    events: Annotated[Path | None, Option(metavar="E.h5")] = None,
    injections: Annotated[Path | None, Option(metavar="I.h5")] = None,
    posterior: Annotated[Path | None, Option(metavar="P.h5")] = None,
) -> None:
    """Write a catalogue and its injections, or a posterior, as other programs read them."""
    from sirenmdc.pipeline.exchanging import export_catalog, export_posterior

    form = form.lower()
    if form in list(Pipeline):
        if not (events and injections) or posterior:
            raise UserError(f"--format {form} takes --events and --injections, and no --posterior")
        export_catalog(events, injections, form, out)
    elif form in list(Results):
        if not posterior or events or injections:
            raise UserError(f"--format {form} takes --posterior, and no --events or --injections")
        check_output(out, posterior)
        export_posterior(posterior, form, out)
    else:
        raise UserError(
            f"there is no format {form!r}; choose from {', '.join([*Pipeline, *Results])}"
        )
    print(out)


def submit(
    posterior: Annotated[Path, Argument(metavar="POSTERIOR")],
    challenge: Annotated[Path, Option(metavar="PUBLIC", help="The challenge's public folder.")],
    cut: Annotated[float, Option(help="The S/N cut of the catalogue that was fitted.")],
    team: Annotated[str, Option(metavar="NAME")],
    out: Output,
    method: Annotated[str, Option(metavar="NAME", help="The pipeline's name.")] = "external",
    rename: Annotated[
        list[str] | None, Option(metavar="THEIRS=OURS", help="A column's name; empty to drop it.")
    ] = None,
    fixed: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="A parameter that the fit held fixed.")
    ] = None,
) -> None:
    """Turn your own pipeline's posterior into an entry, for the organiser's entries/ folder."""
    from sirenmdc.pipeline import exchanging

    check_output(out, posterior, *challenge.glob("*"))
    try:
        renames = dict(_pairs(rename))
        values = {name: float(value) for name, value in _pairs(fixed)}
    except ValueError:
        raise UserError("write --rename THEIRS=OURS, and --fixed NAME=NUMBER") from None
    entry = exchanging.submit(posterior, challenge, cut, team, method, renames, values, out)
    count = len(next(iter(entry.samples.values())))
    print(f"{out}: {count} samples of {', '.join(ordered(entry.samples))}")


def _pairs(options: list[str] | None) -> list[list[str]]:
    return [[word.strip() for word in option.split("=")] for option in options or []]
