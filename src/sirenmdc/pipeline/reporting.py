"""From a submission to its report, blinded or not."""

from pathlib import Path

from sirenmdc.blinding.challenge import OPEN_TRUTH
from sirenmdc.blinding.submission import Submission, read_submission
from sirenmdc.blinding.unblinding import Unblinding, unblind
from sirenmdc.report.page import Provenance, write_report


def analysts_report(submission_file: Path, folder: Path) -> Path:
    """Shows the truth only if the challenge is an open one."""
    submission = read_submission(submission_file)
    is_open = submission.challenge.record.truth_file == OPEN_TRUTH
    return _write(submission, unblind(submission, None, None) if is_open else None, folder)


def custodians_report(
    submission_file: Path, key: Path | None, expected_id: str | None, folder: Path
) -> Path:
    submission = read_submission(submission_file)
    folder.mkdir(parents=True, exist_ok=True)
    return _write(submission, unblind(submission, key, expected_id), folder)


def _write(submission: Submission, opened: Unblinding | None, folder: Path) -> Path:
    record = submission.challenge.record
    provenance = Provenance(
        submission.challenge.id,
        submission.id,
        is_open=record.truth_file == OPEN_TRUTH,
        origin_verified=opened is not None and opened.origin_verified,
        after_unblinding=opened is not None and opened.after_unblinding,
        source_count=opened.truth.source_count if opened else None,
    )
    return write_report(
        submission.fits, opened.truth.values if opened else None, provenance, folder
    )
