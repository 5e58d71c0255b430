"""Writes reference/keys.md from the models of rules.yaml and of rule tests.

A key's description is the docstring under its field. Where the field's own default would mislead,
the docstring ends with "Default: ...". Docstrings are read from the source here, so they cost the
program nothing when it starts.
"""

import ast
import inspect
import math
from itertools import pairwise
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from pydantic.fields import FieldInfo

from alerter.config import (
    channels,
    digests,
    fields,
    history,
    jobs,
    mail,
    metrics,
    prices,
    rules,
    series,
    site,
    web,
)
from alerter.config.fields import Reader, Section
from alerter.core.units import DAY, GIB, HOUR, MINUTE
from alerter.preview.ruletest import schema

PAGE = Path(__file__).parent / "reference" / "keys.md"
COMMAND = ".venv/bin/python -m docs.generate_keys"
# Each model's heading, and the page that explains it. A new model needs a line here.
SECTIONS: dict[type[Section], tuple[str, str]] = {
    site.Config: ("Top level", "rules.md"),
    jobs.JobsSection: ("jobs", "schedulers.md"),
    metrics.MetricsSection: ("metrics", "metrics.md"),
    series.Series: ("series", "metrics.md#a-sites-own-series"),
    series.JobFrom: ("job_from", "metrics.md#a-sites-own-series"),
    series.GpuFrom: ("gpu_from", "collectors.md#nvidia-gpu-exporter"),
    series.CpusFrom: ("cpus_from", "metrics.md#node-wide-percentages"),
    mail.MailSection: ("mail", "../guide/mail.md"),
    channels.ChannelSection: ("channel", "../guide/channels.md"),
    fields.Login: ("login", ""),
    fields.TokenLogin: ("token", ""),
    web.WebSection: ("web", "../guide/web.md"),
    history.HistorySection: ("history", "../guide/accounting.md"),
    prices.PricesSection: ("prices", "../guide/reports.md"),
    site.BreakerSection: ("breaker", "../guide/breaker.md"),
    site.WatchdogSection: ("watchdog", "../guide/breaker.md#the-watchdog"),
    rules.DefaultsSection: ("defaults", ""),
    rules.RuleSection: ("rule", "rules.md"),
    rules.SelectorSection: ("selector", ""),
    rules.StepSection: ("step", "../guide/ladders.md"),
    digests.DigestSection: ("digest", "../guide/digests.md"),
    digests.DigestStepSection: ("digest-step", ""),
    schema.TestFile: ("Test file", "../guide/testing-rules.md"),
    schema.TestSection: ("test", ""),
    schema.JobSection: ("test-job", ""),
    schema.WaitingSection: ("test-waiting", ""),
    schema.ExpectedSection: ("expected", ""),
}
HEAD = f"""\
# Keys

Every key of `rules.yaml` and of [rule tests](#test-file). This page is generated: edit the models'
docstrings in `alerter/config/` or `alerter/preview/ruletest/schema.py`, then run
`{COMMAND}`.

| Value | Written as |
|---|---|
| list | `[a, b]`, or a single value |
| map | `{{name: value}}` |
| flag | `true` or `false` |
| duration | `90s`, `1h30m`, `2 hours`, `7d`, `1:30:00`, `2-00:00:00` |
| size | `32GB`. Sizes are binary, as in Slurm |
| date, time | `2027-03-01`, `2027-03-01T14:00` |
| schedule | `mon 09:00`, `mon-fri 08:30`, or `09:00` for every day |
| monthly schedule | `1st 09:00`, `15th,last 17:00`. In a shorter month, `31st` is its last day |
| hours | `mon-fri 08:00-18:00` |
| sender | `Research Computing <hpc@example.edu>` |
| path | Absolute, or relative to the folder of the file that names it |
| pattern | Shell-style, in any letter case. Quote one that starts with `*` |
| condition | A [comparison](rules.md#conditions), or several joined by `or`. A list means *and* |
"""


def descriptions(model: type[Section]) -> dict[str, str]:
    """Reads the docstring under each field that the model itself declares. It may be empty."""
    [definition] = ast.parse(inspect.getsource(model)).body
    found = {}
    for statement, following in pairwise([*definition.body, None]):
        if isinstance(statement, ast.AnnAssign) and not statement.target.id.startswith("_"):
            text = ast.literal_eval(following.value) if isinstance(following, ast.Expr) else ""
            found[statement.target.id] = " ".join(text.split())
    return found


def _link(model: type[Section]) -> str:
    if model not in SECTIONS:
        raise LookupError(f"add {model.__name__} to SECTIONS in {__file__}")
    heading = SECTIONS[model][0]
    return f"[{heading}](#{heading.lower().replace(' ', '-')})"


def _kind(hint: Any) -> str:
    """Names the kind of value that a field's type takes."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        readers = [each for each in arguments if isinstance(each, Reader)]
        return readers[0].kind if readers else _kind(arguments[0])
    if origin in (Union, UnionType):
        return _kind(arguments[0])
    if origin is list:
        return f"list of {_kind(arguments[0])}"
    if origin is dict:
        return f"map to {_kind(arguments[1])}"
    return _link(hint)


def _as_written(value: Any, kind: str) -> str:
    """Writes a default as an admin would in the file. It is empty if the key is off by default."""
    if isinstance(value, list | tuple):
        return ", ".join(_as_written(each, kind) for each in value if each)
    if value is None or value == math.inf or isinstance(value, dict | Section):
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if kind.endswith("duration"):
        for seconds, unit in (DAY, "d"), (HOUR, "h"), (MINUTE, "m"):
            if value and value % seconds == 0:
                return f"{value / seconds:g}{unit}"
        return f"{value:g}s"
    if kind == "percentage":
        return f"{value * 100:g}%"
    if kind == "size":
        return f"{value / GIB:g}GB"
    return str(value)


def _row(key: str, field: FieldInfo, hint: Any, description: str) -> str:
    kind = _kind(hint)
    meaning, _, default = description.removesuffix(".").partition(". Default: ")
    if field.is_required():
        default = "required"
    elif not default and (text := _as_written(field.get_default(call_default_factory=True), kind)):
        default = f"`{text}`"
    return f"| `{key}` | {kind} | {default} | {meaning} |"


def _section(model: type[Section]) -> str:
    heading, page = SECTIONS[model]
    sentences = [" ".join(model.__doc__.split())]
    if bases := [base for base in model.__mro__[1:] if base in SECTIONS]:
        sentences.append(f"It also takes the keys of {' and '.join(map(_link, bases))}.")
    if page:
        sentences.append(f"[More]({page}).")
    lines = [f"## {heading}", "", " ".join(sentences), ""]
    lines += ["| Key | Value | Default | Meaning |", "|---|---|---|---|"]
    hints = get_type_hints(model, include_extras=True)
    for name, description in descriptions(model).items():
        field = model.model_fields[name]
        lines.append(_row(field.alias or name, field, hints[name], description))
    return "\n".join(lines) + "\n"


def render() -> str:
    """Returns the text of the page."""
    return "\n".join([HEAD, *map(_section, SECTIONS)])


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
