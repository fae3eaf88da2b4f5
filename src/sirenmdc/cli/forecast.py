"""The command that forecasts."""

from typing import Annotated

from typer import Option

from sirenmdc.cli.challenge import Folder, Overrides
from sirenmdc.cli.proof import ConfigFile
from sirenmdc.pipeline.runtime.devices import share_machine


def forecast(
    out: Folder,
    config: ConfigFile = None,
    network: Annotated[
        list[str] | None,
        Option(metavar="N", help="A name, or names joined as in et-triangle+ce-40km."),
    ] = None,
    years: Annotated[list[float] | None, Option(metavar="T", help="An observing time.")] = None,
    cut: Annotated[list[float] | None, Option(metavar="X", help="An S/N cut.")] = None,
    overrides: Overrides = None,
) -> None:
    """Forecast the errors of a fit, with no key and no sampler.

    Repeat --network, --years and --cut for every combination. By default they are the config's.
    """
    share_machine()
    from sirenmdc.pipeline.forecasting import run_forecast

    cases = run_forecast(config, network or [], years or [], cut or [], overrides or [], out)
    from sirenmdc.forecast.page import doubts, headline

    print(headline(cases).to_string(index=False))
    for doubt in doubts(cases):
        print(f"doubt: {doubt}")
    print(out / "index.html")
