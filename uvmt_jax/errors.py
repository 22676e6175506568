"""The one exception that blames the input and not the program."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """A mistake that the user can mend. The message names the cause and the place."""


def nearest(word: str, choices: Iterable[str]) -> str:
    """A hint to end an error with.

    >>> nearest("stesp", ["seed", "steps"])
    "Did you mean 'steps'?"
    """
    choices = list(choices)
    close = difflib.get_close_matches(word, choices, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(choices)}."
