"""The Jinja templates: ours, under those that a site has put in its own folder."""

import re
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import (
    BytecodeCache,
    Environment,
    FileSystemLoader,
    StrictUndefined,
    TemplateSyntaxError,
    select_autoescape,
)
from jinja2.bccache import Bucket

from alerter.config.document import Invalid, Problem, undecodable
from alerter.core.errors import likely
from alerter.core.text import plain


def shipped(name: str) -> Path:
    """A wheel holds `templates` and `rules.yaml` inside the package, and a checkout beside it."""
    package = Path(__file__).parent.parent
    return package / name if (package / name).exists() else package.parent / name


class _CompiledTemplates(BytecodeCache):
    """Lets a process compile each file once. Jinja compiles it again if its text has changed."""

    def __init__(self) -> None:
        self._by_file: dict[str, bytes] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.bytecode_from_string(self._by_file.get(bucket.key, b""))

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._by_file[bucket.key] = bucket.bytecode_to_string()


_COMPILED = _CompiledTemplates()


class Templates:
    def __init__(self, site: Path | None) -> None:
        self.site = site
        self.environment = Environment(
            loader=FileSystemLoader([*filter(None, [site]), shipped("templates")], "utf-8-sig"),
            undefined=StrictUndefined,
            autoescape=select_autoescape(["html"]),
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            bytecode_cache=_COMPILED,
            auto_reload=False,  # what was checked is what is used, until the next reload
        )
        self.environment.filters["plain"] = lambda text: plain(str(text))

    def render(self, name: str, variables: Mapping[str, Any]) -> str:
        """Raises Invalid, with the place in the template."""
        try:
            return self.environment.get_template(name).render(variables)
        except Exception as error:  # a template can raise anything
            raise self._explain(name, error, variables) from None

    def compile_all(self) -> list[Problem]:
        problems = []
        for name in self.environment.list_templates(extensions=["txt", "html", "j2"]):
            try:
                self.environment.get_template(name)
            except (TemplateSyntaxError, UnicodeDecodeError) as error:
                problems += self._explain(name, error, {}).problems
        return problems

    def _explain(self, name: str, error: Exception, variables: Mapping[str, Any]) -> Invalid:
        own = self.site and self.site / name
        path, line = own if own and own.exists() else shipped("templates") / name, 1
        if isinstance(error, UnicodeDecodeError):
            return undecodable(path, error.object, error.start)
        message = str(error) or type(error).__name__
        if isinstance(error, TemplateSyntaxError):
            path, line, message = Path(error.filename or path), error.lineno, str(error.message)
        for frame in traceback.extract_tb(error.__traceback__):
            if frame.filename.endswith((".txt", ".html")):
                path, line = Path(frame.filename), frame.lineno or 1
        word = next(iter(re.findall(r"'([^']+)'", message)[-1:]), "")
        if message.endswith("is undefined"):
            message = f'unknown variable "{word}". {likely(word, variables)}'
        elif "has no attribute" in message:
            message = f'unknown attribute "{word}". {likely(word, _attributes(variables))}'
        elif isinstance(error, TemplateSyntaxError):
            message += " Check the {{ }} and {% %} here."
        lines = path.read_text(errors="replace").splitlines()
        text = lines[line - 1] if line <= len(lines) else ""
        column = text.find(word) if word and word in text else max(text.find("{"), 0)
        return Invalid([Problem(path, line, column + 1, message)])


def _attributes(value: Any) -> set[str]:
    if isinstance(value, list):
        return set().union(*map(_attributes, value[:1]))
    inside = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
    return set(map(str, inside)).union(*map(_attributes, inside.values()))
