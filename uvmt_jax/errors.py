"""The exceptions that are no fault of the program."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """A mistake that the user can mend. The message names the cause and the place."""


class InUse(UserError):
    """Another process holds the folder."""


class Stopped(BaseException):
    """A signal ended the work. Like `KeyboardInterrupt`, it passes every `except Exception`."""

    def __init__(self, signal: int, saved_step: int | None = None) -> None:
        super().__init__(f"Saved step {saved_step:,}." if saved_step else "Interrupted.")
        self.signal = signal


def first_line(error: object) -> str:
    """Of a library's message, which may run to pages."""
    return str(error).partition("\n")[0][:300]


def nearest(word: str, choices: Iterable[str]) -> str:
    """A hint to end an error with.

    >>> nearest("stesp", ["seed", "steps"])
    "Did you mean 'steps'?"
    """
    choices = list(choices)
    close = difflib.get_close_matches(word, choices, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(choices)}."
