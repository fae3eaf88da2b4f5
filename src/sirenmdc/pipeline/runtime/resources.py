"""What each job, and a whole run, needs. All of it follows from public numbers."""

import shutil
import sys
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sirenmdc.blinding.challenge import Layout, observed_snr
from sirenmdc.blinding.fiducial import source_ceiling
from sirenmdc.choices import Backend, Method, Sampler
from sirenmdc.config.fits import FitSettings
from sirenmdc.config.schema import Config
from sirenmdc.detector.network import NETWORKS, typical_snr
from sirenmdc.errors import UserError
from sirenmdc.inference.likelihood.samples import (
    BYTES_A_SAMPLE,
    extra_bytes,
    held_samples,
    working_bytes,
)

_CUTS = [1, 8, 20, 33, 47, 60, 75, 750]
_SHARES = [1, 0.91, 0.5, 0.25, 0.13, 0.077, 0.045, 1e-4]
"""Of the sources that pass those cuts in et-2l, at the paper-like point."""
_BYTES_AN_INJECTION, _BYTES_A_FITTED_EVENT, _BYTES_A_SOURCE = 20, 2000, 500
_EVENTS_A_SHARD = 400
_STRAIN_BYTES_A_SAMPLE = 64 + 96
"""Of the other eight parameters in a catalogue, and of all in the store."""
_MAX_MINUTES = 24 * 60
"""Many clusters allow no more. A fit that is stopped by it resumes."""


class Need(NamedTuple):
    """About three times what one slow core takes, or a fit's several."""

    gb: float
    minutes: float

    def mem_mb(self, attempt: int) -> int:
        return ceil(1000 * self.gb * 1.5 ** (attempt - 1))

    def runtime(self, attempt: int) -> str:
        """With its unit, since Snakemake takes a bare number for minutes here and seconds there."""
        return f"{min(ceil(self.minutes * 2 ** (attempt - 1)), _MAX_MINUTES)}m"


@dataclass(frozen=True)
class Needs:
    config: Config
    root: Path

    def events(self, cut: float) -> float:
        """Counted once the challenge is sealed, and until then estimated."""
        public = Layout(self.root).public
        if not public.exists():
            return source_ceiling(self.config) * self._share(cut)
        return int(np.sum(observed_snr(public) > cut))

    def found(self, cut: float) -> float:
        return self.config.injections.count * self._share(cut) ** 0.5

    def light(self) -> Need:
        return Need(1.5 + 2e-6 * source_ceiling(self.config), 10)

    def detector(self) -> Need:
        return Need(4, 90 if self.config.snr.backend == Backend.GWFAST else 15)

    def snr(self, n_shards: int) -> Need:
        each = 0.02 if self.config.snr.backend == Backend.GWFAST else 0.002
        return Need(self.light().gb + 1.5, 10 + each * source_ceiling(self.config) / n_shards / 60)

    def observe(self) -> Need:
        fisher = 0.6 if self.config.snr.backend == Backend.GWFAST else 0.01
        each = {"calibrated": 0, "fisher_at_truth": fisher, "strain": 0.3}[self.config.pe.model]
        measured = self.events(self.config.snr_floor) * (each > 0)
        return Need(self.light().gb + 1.5 + 2e-5 * measured, 10 + each * measured / 60)

    def sample_shards(self, cut: float) -> int:
        """Count the jobs that sample from one cut to the next. Sealing must not change this."""
        if not self._strain_s:
            return 0
        above = [self._share(higher) for higher in self.config.snr_cuts if higher > cut]
        share = self._share(cut) - max(above, default=0)
        return max(1, ceil(source_ceiling(self.config) * share / _EVENTS_A_SHARD))

    def sample(self) -> Need:
        return Need(2 + 2e-4 * self.config.pe.samples, 10 + self._strain_s * _EVENTS_A_SHARD / 60)

    def inject(self, n_shards: int = 1) -> Need:
        return Need(2, 10 + 1e-7 * self.config.injections.count / n_shards)

    def catalog(self, cut: float) -> Need:
        pe = self.config.pe
        each = (4 if pe.sampler == "emcee" else 0.003) + 4e-6 * pe.samples
        return Need(2 + 1e-5 * pe.samples, 10 + each * self.events(cut) / 60)

    def fit(self, cut: float, settings: FitSettings) -> Need:
        events = self.events(cut)
        samples, sizes = events * self.config.pe.samples, (events, self.found(cut))
        extra = extra_bytes(settings.sampler, events)
        held = min(samples, held_samples(self.config.memory_gb - extra / 1e9, *sizes))
        memory = working_bytes(*sizes) + extra + BYTES_A_SAMPLE * held
        minutes = (15 + 1e-3 * events + 2e-7 * samples) * (1 if settings.method == Method.MC else 3)
        minutes *= (5 if settings.sampler in (Sampler.EMCEE, Sampler.POCOMC) else 1) * (
            1 if settings.compress else 30
        )
        minutes *= 1 + 2 * len(settings.model.vectors)
        return Need(1 + memory / 1e9, minutes * max(settings.effective_samples / 1000, 1))

    def report(self) -> Need:
        return Need(2 + 4 * self._fitted_bytes() / 1e9, 15)

    def universes(self, count: int) -> Need:
        """Of an audit's or a calibration's job, which holds each of its universes whole."""
        cut = self.config.snr_cuts[0]
        memory = 40 * self.events(cut) * self.config.pe.samples + working_bytes(0, self.found(cut))
        minutes = 10 + 2 * self.catalog(cut).minutes + self._strain_s * self.events(cut) / 60
        return Need(1 + memory / 1e9, count * minutes)

    def check_disk(self, *, is_whole: bool) -> None:
        """Refuse a run whose remaining files will not fit, and give the estimate of a large one.

        One with targets or other arguments for Snakemake may write much less, and is not refused.
        """
        config, root, layout = self.config, self.root, Layout(self.root)
        # Injections are twice on disk while their shards are merged.
        sizes = {
            layout.public: 3 * _BYTES_A_SOURCE * source_ceiling(config),
            layout.injections: 2 * _BYTES_AN_INJECTION * self.found(config.snr_floor),
            root / "submission.zip": 2 * self._fitted_bytes(),
        }
        for cut in config.snr_cuts:
            samples = self.events(cut) * config.pe.samples
            each = BYTES_A_SAMPLE + _STRAIN_BYTES_A_SAMPLE * (self._strain_s > 0)
            sizes[layout.events(cut)] = each * samples
        needed = sum(size for path, size in sizes.items() if not path.exists()) / 1e9
        root.mkdir(parents=True, exist_ok=True)
        free = shutil.disk_usage(root).free / 1e9
        words = (
            f"this run will write about {needed:.1f} GB, and {root.resolve()} has {free:.1f} free"
        )
        if needed > free and is_whole:
            raise UserError(f"{words}; make room, raise the lowest cut, or lower pe.samples")
        if needed > min(1, free):
            print(f"note: {words}", file=sys.stderr)

    @property
    def _strain_s(self) -> float:
        """The seconds to allow for sampling one event's strain, or 0 under another model."""
        pe, network = self.config.pe, len(self.config.detectors)
        return (pe.model == "strain") * (2 + network) * max(pe.samples / 500, 1)

    def _fitted_bytes(self) -> float:
        return _BYTES_A_FITTED_EVENT * sum(self.events(fit.snr_cut) for fit in self.config.fits)

    def _share(self, cut: float) -> float:
        as_in_et = cut * typical_snr(NETWORKS["et-2l"]) / typical_snr(self.config.detectors)
        return float(np.exp(np.interp(np.log(as_in_et), np.log(_CUTS), np.log(_SHARES))))
