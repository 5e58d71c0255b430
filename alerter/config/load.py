"""Finds rules.yaml and reads it."""

import os
from pathlib import Path
from typing import Any

from alerter.config.document import Document, Invalid
from alerter.config.fields import Context, folded
from alerter.config.site import Config
from alerter.config.validate import validate
from alerter.core.errors import Refusal

MOST_RULES = 200
_PLACES = (Path("rules.yaml"), Path("/etc/alerter/rules.yaml"))


def find(given: str | None) -> Path:
    if named := given or os.environ.get("ALERTER_CONFIG"):
        return Path(named)
    if found := next((place for place in _PLACES if os.path.lexists(place)), None):
        return found
    raise Refusal(
        f"there is no {' and no '.join(map(str, _PLACES))}. Name one with -c FILE or "
        '$ALERTER_CONFIG, or try "alerter demo".'
    )


def _under(data: Any, key: str) -> Any:
    return folded(data).get(key) if isinstance(data, dict) else None


def templates_of(document: Document) -> Path:
    """Where a file that is not valid seems to keep them, so that their mistakes are listed too."""
    named = _under(_under(document.data, "mail"), "templates")
    return document.path.parent / (named if isinstance(named, str) else "templates")


def read(document: Document) -> Config:
    rules = _under(document.data, "rules")
    names = list(rules) if isinstance(rules, dict) else []
    if len(names) > MOST_RULES:
        message = f"there are {len(names):,} rules, and the most is {MOST_RULES}"
        raise Invalid([document.problem(["rules"], message, on_key=True)])
    return validate(Config, document, Context(document.path.parent, rules=names))
