"""Every file that a workflow makes, with the settings and the files that it depends on.

Paths count from the workflow's folder, which must be the working one. Each list has a file's
inputs before the file.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sirenmdc.blinding import submission
from sirenmdc.blinding.challenge import OBSERVATIONS, Challenge, Layout
from sirenmdc.blinding.entries import entry_files
from sirenmdc.blinding.vault import Vault
from sirenmdc.choices import Method
from sirenmdc.config.fits import FitName
from sirenmdc.config.schema import Config
from sirenmdc.errors import UserError
from sirenmdc.io import bench
from sirenmdc.pipeline.runtime.provenance import Origin, Product, in_attributes, in_receipt
from sirenmdc.pipeline.steps.injections import shard_count

_LAYOUT = Layout(Path())
_TABLES = {"response": _LAYOUT.response, "injections": _LAYOUT.injections}
_SUBMISSION = Path("submission.zip")
_SMC_BY_DEFAULT = ("0.1.", "0.2.", "0.3.")
TRIALS_A_JOB = 10
"""Of a calibration's challenges, since loading and compiling cost as much as one of them."""


def of_challenge(config: Config) -> Iterator[Product]:
    yield from _tables(config)
    if not _LAYOUT.public.exists():
        yield from _secrets()
        challenge = None
    else:
        challenge = Challenge.read(_LAYOUT.public)
    # A file that the config does not ask for can still be named as a target.
    fits = list(dict.fromkeys([*config.fits, *_fits_on_disk(config)]))
    on_disk = [float(cut) for (cut,) in _named(r"catalogs/snr(\d+\.?\d*)/events\.h5", "*/*/*")]
    for cut in sorted({*on_disk, *(name.snr_cut for name in fits)}):
        yield _catalog(config, cut, challenge)
    yield from (fit(config, name) for name in fits)
    yield _submission(config, challenge)
    yield report()


def of_audit(config: Config) -> Iterator[Product]:
    yield from _tables(config)
    yield from (audit_population(config, shard) for shard in range(config.audit.populations))
    yield audit_selection(config)
    yield audit(config)


def of_calibration(config: Config) -> Iterator[Product]:
    yield from _tables(config)
    yield from (trials(config, batch) for batch in trial_batches(config))
    yield calibration(config)


def _tables(config: Config) -> Iterator[Product]:
    """The network's tables, and the injections."""
    settings, defaults = {"downtime": None} | config.response(), Config().response()
    yield Product(
        ("detector",), _LAYOUT.response, settings, {}, in_attributes("response", defaults)
    )
    settings = {
        "duty_cycle": None,
        **config.observatory(),
        "seed": config.seed,
        "snr_floor": config.snr_floor,
        "total_generated": config.injections.count,
    }
    # The settings determine the tables, so injections that are handed on need not come with them.
    inputs = {"response": _LAYOUT.response} if _LAYOUT.response.exists() else {}
    read, n_shards = in_attributes("injections"), shard_count(config)
    joined = Product(
        ("detector", "inject", "injections"), _LAYOUT.injections, settings, inputs, read
    )
    if not joined.path.exists() or joined.flaw():
        for shard in range(n_shards):
            path, part = joined.path.with_name(f"shard-{shard}.h5"), f"{shard} of {n_shards}"
            tables = {"response": _LAYOUT.response}
            yield Product(("inject",), path, settings | {"shard": part}, tables, read)
    yield joined


def _secrets() -> Iterator[Product]:
    """A secret file that opens is current, since the settings are locked with the key."""
    vault, observed = Vault(_LAYOUT.secret), _LAYOUT.secret / "observed.enc"

    def read(path: Path) -> Origin:
        try:
            arrays = vault.read(path)
        except FileNotFoundError, UserError:
            return Origin({"run key": False})
        if path != observed:
            return Origin({"run key": True})
        measured = in_attributes("observations")(arrays["observations"].tobytes())
        return Origin({"run key": True}, measured.inputs)

    for path in sorted(set(_LAYOUT.secret.glob("*.enc")) - {observed}):
        yield Product((), path, {"run key": True}, {}, read)
    yield Product(("observe",), observed, {"run key": True}, {"response": _LAYOUT.response}, read)


def _catalog(config: Config, cut: float, challenge: Challenge | None) -> Product:
    settings = config.catalog() | {"snr_cut": cut, "challenge_id": challenge and challenge.id}
    inputs = {"observations": _LAYOUT.public / OBSERVATIONS}
    return Product(("catalog",), _LAYOUT.events(cut), settings, inputs, in_attributes("events"))


def fit(config: Config, name: FitName) -> Product:
    standard = {"model": None, "sources": None, "lensing": None}
    settings = standard | config.of_fit(name.method, name.variant).plain()
    inputs = {"events": _LAYOUT.events(name.snr_cut), "injections": _LAYOUT.injections}
    stored = in_attributes("posterior", Config().of_fit(name.method).plain() | standard)

    def read(path: Path) -> Origin:
        """A config that leaves the sampler to us is met by a fit with its own release's default."""
        origin = stored(path)
        is_early = str(origin.settings.get("sirenmdc_version")).startswith(_SMC_BY_DEFAULT)
        samplers = origin.settings.get("sampler"), settings["sampler"]
        if is_early and samplers in [("smc", "auto"), ("nuts", "gibbs")]:
            return origin._replace(settings={**origin.settings, "sampler": settings["sampler"]})
        return origin

    return Product(
        ("fit",), Path(name.path), settings | {"variant": name.variant or ""}, inputs, read
    )


def _fits_on_disk(config: Config) -> Iterator[FitName]:
    variants = {name.variant for name in config.fits}
    pattern = r"fits/snr(\d+\.?\d*)/(\w+)(?:-(.+))?/posterior\.h5"
    for cut, method, variant in _named(pattern, "fits/*/*/*"):
        if variant in variants and method in list(Method):
            yield FitName(float(cut), method, variant)


def _named(pattern: str, glob: str) -> list[tuple[Any, ...]]:
    """Return the groups of a regular expression in each path that it matches."""
    matches = (re.fullmatch(pattern, str(path)) for path in Path().glob(glob))
    return [match.groups() for match in matches if match]


def bench_file() -> Path | None:
    return Path(bench.FILE_NAME) if Path(bench.FILE_NAME).exists() else None


def _submission(config: Config, challenge: Challenge | None) -> Product:
    def read(path: Path) -> Origin:
        hashes = submission.read_submission(path).hashes
        return Origin({"its list of files": sorted(hashes)}, hashes)

    files = {name.path: Path(name.path) for name in config.fits} | entry_files(Path())
    if challenge:
        files = submission.contents(_LAYOUT.public, files, bench_file())
    return Product(("freeze",), _SUBMISSION, {"its list of files": sorted(files)}, files, read)


def report() -> Product:
    inputs = {"submission": _SUBMISSION}
    return Product(("report",), Path("report/index.html"), {}, inputs, in_receipt)


def _universe(config: Config) -> dict[str, Any]:
    """The settings of the open universes that an audit or a calibration simulates."""
    settings = config.model_dump(mode="json", include={"observing_time_yr", "seed"})
    model = {"fiducial": config.fiducial.public(), "code": config.fiducial.simulated.hashes()}
    if config.lensing:
        settings |= {"lensing": [config.lensing_scale, config.fit.lensing]}
    return (
        {"lensing": None}
        | settings
        | model
        | {"snr_cut": config.snr_cuts[0], "priors": config.bounds}
    )


def audit_population(config: Config, shard: int) -> Product:
    settings = _universe(config) | {
        "shard": shard,
        "pe": config.pe.model_dump(mode="json"),
        "audit.plant": config.audit.plant == "distance",
    }
    if config.pe.model == "strain":
        settings["a lost sky mode"] = config.audit.plant == "sky-mode"
    path = Path(f"populations/{shard}.h5")
    return Product(("audit_population",), path, settings, _TABLES, in_receipt)


def audit_selection(config: Config) -> Product:
    settings = _universe(config) | {"audit.plant": config.audit.plant == "injection-snr"}
    return Product(("audit_selection",), Path("selection.h5"), settings, _TABLES, in_receipt)


def audit(config: Config) -> Product:
    parts = [audit_population(config, shard) for shard in range(config.audit.populations)]
    return _verdict("audit", config, [*parts, audit_selection(config)])


def trial_batches(config: Config) -> list[range]:
    every = range(config.calibration.challenges)
    return [every[first : first + TRIALS_A_JOB] for first in every[::TRIALS_A_JOB]]


def trials(config: Config, batch: range) -> Product:
    settings = _universe(config) | {
        "trials": [batch.start, batch.stop],
        "pe": config.pe.model_dump(mode="json"),
        "fit": config.of_fit(config.methods[0]).plain(),
    }
    path = Path(f"trials/{batch.start}-{batch.stop}.h5")
    return Product(("trials",), path, settings, _TABLES, in_receipt)


def calibration(config: Config) -> Product:
    return _verdict("calibration", config, [trials(config, one) for one in trial_batches(config)])


def _verdict(rule: str, config: Config, parts: list[Product]) -> Product:
    settings = {"the command": rule, "the config": config.digest()}
    inputs = {str(part.path): part.path for part in parts}
    return Product((rule,), Path("index.html"), settings, inputs, in_receipt)
