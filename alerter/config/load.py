"""Finds rules.yaml and reads it."""

import os
from pathlib import Path

from alerter.config.document import Document
from alerter.config.fields import Context, folded
from alerter.config.site import Config
from alerter.config.validate import validate
from alerter.core.errors import Refusal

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


def read(document: Document) -> Config:
    rules = folded(document.data).get("rules") if isinstance(document.data, dict) else None
    names = list(rules) if isinstance(rules, dict) else []
    return validate(Config, document, Context(document.path.parent, rules=names))
