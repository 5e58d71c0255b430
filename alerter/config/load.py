"""Finds rules.yaml and reads it."""

import os
from pathlib import Path
from typing import Any

from alerter.config.addressmap import MOST_PROBLEMS
from alerter.config.document import Document, Invalid, folder_of
from alerter.config.fields import Context, folded
from alerter.config.include import merge_included
from alerter.config.site import Config
from alerter.config.validate import validate
from alerter.core.errors import Refusal

MOST_RULES = 200
_DEFAULT_PATHS = (Path("rules.yaml"), Path("/etc/alerter/rules.yaml"))


def find(given: str | None) -> Path:
    """Returns the path of rules.yaml: `given`, else $ALERTER_CONFIG, else a default that exists."""
    if named := given or os.environ.get("ALERTER_CONFIG"):
        return Path(named)
    if found := next((place for place in _DEFAULT_PATHS if os.path.lexists(place)), None):
        return found
    raise Refusal(
        f"there is no {' and no '.join(map(str, _DEFAULT_PATHS))}. Name one with -c FILE or "
        '$ALERTER_CONFIG, or try "alerter demo".'
    )


def _value_of(data: Any, key: str) -> Any:
    return folded(data).get(key) if isinstance(data, dict) else None


def templates_of(document: Document) -> Path:
    """Finds the templates folder of an invalid file, so that `check` can check templates too."""
    named = _value_of(_value_of(document.data, "mail"), "templates")
    folder = folder_of(named, document.path.parent)
    return folder / (named if isinstance(named, str) else "templates")


def read(document: Document) -> Config:
    """Validates a document as rules.yaml, and its address maps. Raises Invalid for mistakes.

    The files that it includes are merged into the document.
    """
    merge_included(document)
    rules = _value_of(document.data, "rules")
    names = list(rules) if isinstance(rules, dict) else []
    if len(names) > MOST_RULES:
        message = f"there are {len(names):,} rules, and the most is {MOST_RULES}"
        raise Invalid([document.problem(["rules"], message, on_key=True)])
    channels = _value_of(document.data, "channels")
    context = Context(document.path.parent, rules=names)
    context.channels = list(channels) if isinstance(channels, dict) else []
    config = validate(Config, document, context)
    config.set_origin(document)
    maps = config.address_maps()
    if problems := [problem for each in maps for problem in each.problems[:MOST_PROBLEMS]]:
        raise Invalid(problems)
    return config
