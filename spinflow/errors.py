"""The exceptions that spinflow raises on purpose."""

import os
from collections.abc import Iterable

NAMES_SHOWN = 10  # in one message; the full list travels beside it


class SpinflowError(Exception):
    """An error whose message is written for the user."""


class InputError(SpinflowError, ValueError):
    """The data or the request cannot be used. The message names the cause, and the fix if there is one."""


class LimitError(InputError):
    """The input is past one of the stated limits."""


class NotFoundError(SpinflowError, LookupError):
    """There is no dataset or job with this id."""


def cannot_open(path: str | os.PathLike[str], error: OSError) -> InputError:
    return InputError(f"Cannot open {os.fspath(path)!r}: {error.strerror}.")


def listing(names: Iterable[object]) -> str:
    """Quote the first few names for a message and count the rest."""
    quoted = [repr(name) for name in names]
    hidden = len(quoted) - NAMES_SHOWN
    return ", ".join(quoted[:NAMES_SHOWN]) + (f" and {hidden} more" if hidden > 0 else "")
