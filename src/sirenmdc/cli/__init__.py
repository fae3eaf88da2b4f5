"""The `sirenmdc` command. Each command imports what it needs, so that `--help` is quick."""

import sys

import typer

from sirenmdc.cli import analysis, bench, challenge, exchange, forecast, proof, sources
from sirenmdc.errors import UserError, one_line_errors

app = typer.Typer(
    help="Blinded mock data challenges for spectral-siren cosmology.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    challenge.demo,
    challenge.init,
    challenge.keygen,
    challenge.run,
    challenge.unblind,
    analysis.catalog,
    analysis.loglike,
    analysis.fit,
    exchange.import_,
    exchange.export,
    exchange.submit,
    sources.snr,
    sources.fisher,
    proof.audit,
    proof.calibrate,
    forecast.forecast,
    bench.bench,
):
    app.command(command.__name__.rstrip("_"))(command)


def main() -> None:
    with one_line_errors():
        try:
            status = app(sys.argv[1:] or ["--help"], "sirenmdc", standalone_mode=False)
        except typer.TyperException as error:
            raise UserError(f"{error.format_message()} See --help.") from None
        except typer.Abort:
            status = 130
    sys.exit(status)
