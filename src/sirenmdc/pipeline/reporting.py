"""From a submission to its report, blinded or not."""

from dataclasses import replace
from pathlib import Path

from sirenmdc.blinding.challenge import OPEN_TRUTH
from sirenmdc.blinding.submission import Submission, read_submission
from sirenmdc.blinding.unblinding import Expected, Unblinding, unblind
from sirenmdc.config.fits import FIXED_OM0
from sirenmdc.models.registry import Model
from sirenmdc.pipeline.refitting import Refit
from sirenmdc.report.design import Design
from sirenmdc.report.page import Provenance, write_report
from sirenmdc.report.story import Story


def custodians_report(
    submission_file: Path,
    key: Path | None,
    expected: Expected,
    folder: Path,
    refit_from: Path | None = None,
) -> Path:
    submission = read_submission(submission_file)
    refit = Refit(submission.fits, refit_from) if refit_from else None
    folder.mkdir(parents=True, exist_ok=True)
    opened = unblind(submission, key, expected)
    if refit:
        others = [fit for fit in submission.fits if fit.variant != FIXED_OM0]
        at_truth = refit.at(opened.truth.values["Om0"], folder / "refit" / "posterior.h5")
        submission = submission._replace(fits=[*others, at_truth])
    return report_on(submission, opened, folder)


def report_on(submission: Submission, opened: Unblinding | None, folder: Path) -> Path:
    """Write a submission's report, with the truth if it has been opened."""
    record = submission.challenge.record
    provenance = Provenance(
        submission.challenge.id,
        submission.id,
        is_open=record.truth_file == OPEN_TRUTH,
        origin_verified=opened is not None and opened.origin_verified,
        submission_verified=opened is not None and opened.submission_verified,
        after_unblinding=opened is not None and opened.after_unblinding,
        source_count=opened.truth.source_count if opened else None,
    )
    story = Story(
        submission.fits,
        record.settings["observing_time_yr"],
        submission.observed_snr,
        submission.bench,
        simulated=Model.built_in(record.settings.get("fiducial.model", {})),
    )
    if opened:
        truth = opened.truth
        story = replace(
            story, truth=truth.values, sources=truth.sources, sealed_curves=truth.curves
        )
    design = Design(record.settings, record.draw_bounds, record.draw_deviations)
    return write_report(story, provenance, folder, design)
