"""Open a submission's envelope, and keep a record of having done so."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from sirenmdc.blinding import envelope, keys
from sirenmdc.blinding.challenge import OPEN_TRUTH
from sirenmdc.blinding.submission import Submission
from sirenmdc.blinding.truth import Truth
from sirenmdc.errors import UserError
from sirenmdc.io.files import sha256, write_bytes


class Unblinding(NamedTuple):
    truth: Truth
    origin_verified: bool
    after_unblinding: bool  # this key has opened another submission of the same challenge


def unblind(submission: Submission, key: Path | None, expected_id: str | None) -> Unblinding:
    challenge = submission.challenge
    if expected_id is not None and expected_id.strip().lower() != challenge.id:
        raise UserError(
            f"the submission is of challenge {challenge.id}, not {expected_id}; check that you "
            "gave the whole ID, and if so, ask why it was sealed again"
        )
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
    return Unblinding(Truth.from_bytes(secret), expected_id is not None, late)


def _record(submission: Submission, ledger: Path) -> bool:
    """Note the opening beside the key, and say whether a different submission came first.

    Entries go by the commitment, which editing the rest of `challenge.json` cannot change.
    """
    try:
        opened = json.loads(ledger.read_bytes()) if ledger.exists() else {}
        commitment = submission.challenge.record.commitment
        if commitment not in opened:
            when = datetime.now(UTC).isoformat(timespec="seconds")
            opened[commitment] = {"submission": submission.id, "time": when}
            write_bytes(ledger, json.dumps(opened, indent=2).encode())
    except (OSError, ValueError) as error:
        raise UserError(
            f"cannot keep the record of unblindings in {ledger} ({error}); "
            "mend it, or move the key to a folder that you can write to"
        ) from error
    return opened[commitment]["submission"] != submission.id
