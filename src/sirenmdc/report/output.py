"""Writing pages and figures."""

import json
from base64 import b64encode
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from sirenmdc import __version__
from sirenmdc.io.files import write_bytes


def save_figure(figure: Figure, folder: Path, name: str) -> str:
    """Write figures/<name> as PDF and PNG, and give the PNG as a URL for a page to hold."""
    # Or each format would lay it out again, and draw it twice.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    formats: dict[str, dict] = {"pdf": {}, "png": {"pil_kwargs": {"compress_level": 3}}}
    for suffix, options in formats.items():
        figure.savefig(image := BytesIO(), format=suffix, dpi=150, **options)
        write_bytes(folder / "figures" / f"{name}.{suffix}", image.getvalue())
    return "data:image/png;base64," + b64encode(image.getvalue()).decode()


def save_page(template: str, summary: Mapping[str, Any], folder: Path, **extras: Any) -> Path:
    """Write summary.json, and index.html from it and the extras."""
    loader = PackageLoader(__package__)
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    page = templates.get_template(template).render(summary, version=__version__, **extras)
    write_bytes(folder / "summary.json", json.dumps(summary, indent=2).encode())
    write_bytes(folder / "index.html", page.encode())
    return folder / "index.html"
