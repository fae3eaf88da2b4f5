"""Open a submission's envelope, and keep a record of having done so."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from sirenmdc.blinding import envelope, keys
from sirenmdc.blinding.challenge import OPEN_TRUTH
from sirenmdc.blinding.records import parse_mapping
from sirenmdc.blinding.submission import Submission
from sirenmdc.blinding.truth import Truth
from sirenmdc.errors import UserError
from sirenmdc.io.files import sha256, write_bytes


class Expected(NamedTuple):
    """The IDs that the custodian was given beforehand. One that is None is not checked."""

    challenge: str | None = None
    submission: str | None = None

    def check(self, submission: Submission) -> None:
        challenge_id, submission_id = (given and given.strip().lower() for given in self)
        if challenge_id == submission.id:
            raise UserError("--expect takes the challenge's ID; give this to --expect-submission")
        if challenge_id not in (None, submission.challenge.id):
            raise UserError(
                f"the submission is of challenge {submission.challenge.id}, not {challenge_id}; "
                "check that you gave the whole ID, and if so, ask why it was sealed again"
            )
        if submission_id not in (None, submission.id):
            raise UserError(
                f"this is submission {submission.id}, not {submission_id}; check that you gave the "
                "whole ID, and if so, ask why its fits or entries were changed after freezing"
            )


class Unblinding(NamedTuple):
    truth: Truth
    origin_verified: bool  # the challenge's ID was checked
    after_unblinding: bool  # this key has opened another submission of the same challenge
    submission_verified: bool  # the submission's ID was checked


def unblind(submission: Submission, key: Path | None, expected: Expected | None) -> Unblinding:
    challenge, expected = submission.challenge, expected or Expected()
    expected.check(submission)
    secret = submission.sealed_truth
    if challenge.record.truth_file == OPEN_TRUTH:
        key = None
    elif key is None:
        raise UserError("this challenge is blinded; give the custodian's key with --key")
    else:
        secret = envelope.unseal(secret, keys.read_private(key))
    if sha256(secret) != challenge.record.commitment:
        raise UserError("the truth is not the one that was committed to; the challenge is void")
    late = key is not None and _record(submission, key.with_name(f"{key.name}.opened.json"))
    has_origin, has_submission = (given is not None for given in expected)
    return Unblinding(Truth.from_bytes(secret), has_origin, late, has_submission)


def _record(submission: Submission, ledger: Path) -> bool:
    """Note the opening beside the key, and say whether a different submission came first.

    Entries go by the commitment, which editing the rest of `challenge.json` cannot change.
    """
    try:
        opened = parse_mapping(ledger.read_bytes(), ledger) if ledger.exists() else {}
        commitment = submission.challenge.record.commitment
        if commitment not in opened:
            when = datetime.now(UTC).isoformat(timespec="seconds")
            opened[commitment] = {"submission": submission.id, "time": when}
            write_bytes(ledger, json.dumps(opened, indent=2).encode())
        return opened[commitment]["submission"] != submission.id
    except (OSError, KeyError, TypeError) as error:
        raise UserError(
            f"cannot keep the record of unblindings in {ledger} ({error}); "
            "mend it, or move the key to a folder that you can write to"
        ) from error
