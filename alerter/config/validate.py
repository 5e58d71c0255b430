"""Validates a document, and turns pydantic's errors into plain messages with line and column."""

from collections.abc import Iterator
from typing import Any, TypeVar, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from alerter.config.document import Document, Invalid, Location, Problem
from alerter.config.fields import Context, Section
from alerter.core.errors import likely

S = TypeVar("S", bound=Section)
_MOST_ERRORS = 500  # making messages for many thousands would take minutes


def validate(schema: type[S], document: Document, context: Context) -> S:
    """Reads a document into the model `schema`. Raises Invalid with all its mistakes."""
    problems = list(document.problems)
    try:
        section = schema.model_validate(document.data or {}, context=context)
    except ValidationError as failure:
        problems += _problems(schema, document, failure.errors()[:_MOST_ERRORS])
    if problems:
        raise Invalid(problems)
    return section


def _problems(
    schema: type[Section], document: Document, errors: list[ErrorDetails]
) -> Iterator[Problem]:
    hints = {
        error["loc"]: _hint(schema, error["loc"])
        for error in errors
        if error["type"] == "extra_forbidden"
    }
    for error in errors:
        at, kind = error["loc"], error["type"]
        if kind == "extra_forbidden":
            message = f'unknown key "{at[-1]}"{_within(at[:-1])}. {hints[at]}'
            yield document.problem(at, message, on_key=True)
        elif kind == "missing":
            siblings = (hint for other, hint in hints.items() if other[:-1] == at[:-1])
            if not any(f'"{at[-1]}"' in hint for hint in siblings):
                yield document.problem(at, f'"{at[-1]}" is missing{_within(at[:-1])}')
        elif cause := error.get("ctx", {}).get("error"):
            inside = getattr(cause, "inside", ())
            yield document.problem((*at, *inside), str(cause), offset=getattr(cause, "offset", 0))
        elif kind in ("model_type", "dict_type"):
            yield document.problem(at, f'expected "key: value" lines{_within(at)}')
        else:
            yield document.problem(at, error["msg"])


def _within(at: Location) -> str:
    names = [part for part in at if isinstance(part, str)]
    if len(names) > 1 and names[0] == "rules":
        return f' in rule "{names[1]}"'
    return f' in "{".".join(names)}"' if names else ""


def _hint(schema: type[Section], at: Location) -> str:
    keys, key = _section_at(schema, at[:-1]).key_names(), str(at[-1])
    if f"{key}_file" in keys:
        return f'Secrets stay out of this file: use "{key}_file" or "{key}_env".'
    if ":" in key:
        return "Put a space after the colon."
    return likely(key, keys)


def _section_at(kind: Any, at: Location) -> type[Section]:
    """Finds the model of the section at a location."""
    names = [part for part in at if isinstance(part, str)]
    if isinstance(kind, type) and issubclass(kind, Section):
        if not names:
            return kind
        fields = dict(zip(kind.key_names(), kind.model_fields.values(), strict=True))
        return _section_at(fields[names[0]].annotation, names[1:])
    if get_origin(kind) is dict:
        return _section_at(get_args(kind)[1], names[1:])
    return _section_at(get_args(kind)[0], names)
