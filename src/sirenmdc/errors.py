"""The one error that users are meant to see."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """A mistake that the user can mend. The message is one line: the cause, then the fix."""


@contextmanager
def one_line_errors() -> Iterator[None]:
    """End the process with one line and status 2 on a user's mistake or a file-system fault."""
    try:
        yield
    except (UserError, OSError) as error:
        print("error:", *str(error).split(), file=sys.stderr)
        raise SystemExit(2) from None
    except MemoryError:
        print("error: out of memory; give a smaller input, or allow more", file=sys.stderr)
        raise SystemExit(2) from None
