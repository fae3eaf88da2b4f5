"""The custodian's slow extra: one fit again, with Om0 fixed at its true value."""

import json
from collections.abc import Sequence
from pathlib import Path

from sirenmdc import caches
from sirenmdc.blinding.challenge import Layout
from sirenmdc.config.fits import FIXED_OM0, FitSettings
from sirenmdc.config.priors import sampled
from sirenmdc.errors import UserError
from sirenmdc.io.files import existing, sha256
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.marginal import Marginal
from sirenmdc.pipeline.runtime.devices import share_machine


class Refit:
    """Making one checks the files, so that a mistake is found before anything is opened."""

    def __init__(self, fits: Sequence[Posterior], challenge: Path) -> None:
        main = [fit for fit in fits if fit.variant is None and not fit.team and fit.converged]
        if not main:
            raise UserError("the submission has no converged main fit to repeat; leave out --refit")
        fit = max(main, key=lambda fit: fit.snr_cut)
        layout = Layout(challenge)
        self._files = {"events": layout.events(fit.snr_cut), "injections": layout.injections}
        try:
            hashes, plain = (json.loads(fit.attributes[name]) for name in ("inputs", "settings"))
            self._settings = FitSettings.from_plain(plain)
        except KeyError, IndexError, TypeError, ValueError:
            raise UserError(
                "the submission's fits lack their settings; leave out --refit"
            ) from None
        if "Om0" not in (free := sampled(self._settings.priors)) or len(free) == 1:
            raise UserError("Om0 is already fixed, or is all that is free; leave out --refit")
        for name, path in self._files.items():
            if sha256(existing(path)) != hashes.get(name):
                raise UserError(f"{path} is not the file that the submitted fit used; ask for that")

    def at(self, Om0: float, output: Path) -> Posterior:
        from sirenmdc.pipeline.steps.fit import fit_or_fail

        share_machine()
        caches.save_no_more_programs()  # The true Om0 is a constant in them.
        settings = self._settings._replace(
            priors=self._settings.priors | {"Om0": Marginal(Om0, Om0)}
        )
        events, injections = self._files.values()
        return fit_or_fail(events, injections, settings, output, FIXED_OM0)
