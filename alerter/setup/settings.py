"""Parts of rules.yaml that are not in a file yet. As in a file, every value is text."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from alerter.config.document import fold
from alerter.config.fields import Context, Section
from alerter.core.errors import Refusal, likely

S = TypeVar("S", bound=Section)
Settings = dict[str, Any]


def given(pairs: Iterable[str], schema: type[Section], option: str) -> Settings:
    """Reads options like `token_file=jwt` and `where.cluster=orion`. Raises Refusal."""
    settings: Settings = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        key, _, inner = name.partition(".")
        if not equals or not value.strip() or not pair.isprintable():
            raise Refusal(f"{option} takes KEY=VALUE, like {option} token_file=/etc/alerter/token")
        if (key := fold(key).replace("-", "_")) not in schema.key_names():
            raise Refusal(f'{option}: unknown key "{key}". {likely(key, schema.key_names())}')
        if key == "path" or key.endswith("_file"):
            # In the file it would start from the file's folder, and not from here.
            value = value if value.startswith("~") else str(Path(value).absolute())
        others = settings.get(key) if isinstance(settings.get(key), dict) else {}
        settings[key] = {**(others or {}), inner: value} if inner else value
    return settings


def valid(schema: type[S], attempts: Iterable[Settings]) -> list[tuple[Settings, S]]:
    """Returns the attempts that are valid sections, or refuses with the most common error."""
    found, complaints = [], []
    for settings in attempts:
        try:
            found.append((settings, schema.model_validate(settings, context=Context(Path()))))
        except ValidationError as failure:
            error = failure.errors()[0]
            why = str(error.get("ctx", {}).get("error", error["msg"]))
            complaints.append(": ".join((*map(str, error["loc"][:1]), why)))
    if not found:
        raise Refusal(max(complaints, key=complaints.count))
    return found


def duration(seconds: float) -> str:
    """Writes a duration as rules.yaml takes it."""
    return f"{seconds:.0f}s" if seconds % 60 else f"{seconds // 60:.0f}m"
