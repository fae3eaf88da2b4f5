"""Which files must be made again, judged by their contents and the settings alone.

Snakemake goes by dates and by its records in `.snakemake/`. Neither survives a copy, so the rules
mark current inputs as `ancient`, and Snakemake is told to run the jobs of the files found here.
"""

import sys
from collections.abc import Iterable
from pathlib import Path

from sirenmdc.io.files import write_bytes
from sirenmdc.pipeline.runtime.provenance import Product


def out_of_date(products: Iterable[Product]) -> set[Path]:
    """Return the files that are missing or flawed, and those that are made from them."""
    paths: set[Path] = set()
    for product in products:
        if not product.path.exists() or paths.intersection(product.inputs.values()):
            paths.add(product.path)
        elif flaw := product.flaw():
            print(f"note: {product.path} is out of date: {flaw}", file=sys.stderr)
            paths.add(product.path)
    return paths


def with_descendants(products: Iterable[Product], paths: set[Path]) -> set[Path]:
    """Return some files together with all that are made from them."""
    for product in products:
        if paths.intersection(product.inputs.values()):
            paths = paths | {product.path}
    return paths


def set_aside(path: Path, *, is_forced: bool) -> None:
    """Keep a copy of a fit that is about to be made again, unless the user insists on a new one.

    A catalogue that was deleted to save room comes back as it was, and then the fit still holds.
    """
    if is_forced:
        _spare(path).unlink(missing_ok=True)
    elif path.exists():
        write_bytes(_spare(path), path.read_bytes())


def restore(product: Product) -> bool:
    """Put back the copy that was set aside, if it is current after all, and say whether it was."""
    spare = _spare(product.path)
    if spare.exists() and not product._replace(path=spare).flaw():
        print(f"{product.path} is kept: its inputs came out as they were", file=sys.stderr)
        spare.replace(product.path)
        return True
    spare.unlink(missing_ok=True)
    return False


def _spare(path: Path) -> Path:
    return path.with_name(f".{path.name}.spare")
