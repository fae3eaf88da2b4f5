"""Write the analysts' report, which shows the truth only if the challenge is an open one."""

from pathlib import Path

from sirenmdc.blinding.challenge import OPEN_TRUTH
from sirenmdc.blinding.submission import read_submission
from sirenmdc.blinding.unblinding import unblind
from sirenmdc.pipeline.reporting import report_on


def analysts_report(submission_file: Path, folder: Path) -> Path:
    submission = read_submission(submission_file)
    is_open = submission.challenge.record.truth_file == OPEN_TRUTH
    return report_on(submission, unblind(submission, None, None) if is_open else None, folder)
