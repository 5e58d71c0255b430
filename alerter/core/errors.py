"""The two ways in which a command fails, and the wording that they share."""

from collections.abc import Iterable
from difflib import get_close_matches


class Refusal(Exception):
    """The configuration or the usage is wrong. Exit status 2."""


class Failure(Exception):
    """A source, the relay or the state did not work. Exit status 1."""


def likely(word: str, known: Iterable[str]) -> str:
    """The sentence that follows "unknown WORD": the nearest known word, else all of them."""
    choices = list(known)
    if close := get_close_matches(word.lower(), choices, n=1):
        return f'Did you mean "{close[0]}"?'
    return f"Choose from: {', '.join(choices)}." if choices else "There is none to choose from."
