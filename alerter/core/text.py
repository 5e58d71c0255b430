"""Other people's text, made fit for one line of a mail, a log or a terminal."""

import unicodedata
from collections.abc import Sequence

# Controls, direction overrides, lone surrogates, and line and paragraph separators.
_UNSAFE = {"Cc", "Cf", "Cs", "Zl", "Zp"}


def plain(text: str, most: int = 2000) -> str:
    """The text without control characters, cut to at most so many characters."""
    if len(text) > most:
        text = text[: most - 1] + "…"
    if text.isprintable():
        return text
    return "".join(" " if unicodedata.category(c) in _UNSAFE else c for c in text)


def capitalised(text: str) -> str:
    """The text with a capital first letter, and the rest as it is."""
    return text[:1].upper() + text[1:]


def listed(words: Sequence[str]) -> str:
    """As in "1, 2 and 3"."""
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def counted(count: float, noun: str) -> str:
    """As in "1 job" or "1,200 jobs"."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"
