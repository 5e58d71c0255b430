"""The text of a first rules.yaml. Its rules are those of the file that alerter ships."""

import json
import re
from collections.abc import Collection, Iterator, Sequence

from alerter.config import load
from alerter.config.document import Document
from alerter.mail.templates import shipped
from alerter.setup.scheduler import FoundScheduler
from alerter.setup.settings import Settings

_MAIL = """\
mail:
  folder: mail                # to send mail, replace this line with the next two
  # host: localhost
  # from: Research Computing <hpc@example.edu>
  domain: example.edu         # put yours here: a job's owner is user@domain
  # admins: ops@example.edu
"""
_SHADOW = "  shadow: true                # rules only record what they would do, until this goes\n"


def starter(
    scheduler: FoundScheduler, sources: Sequence[Settings], metrics: Collection[str]
) -> str:
    """Returns the text of the file. `metrics` are those that have data."""
    head = ["# Written by alerter init. Next: alerter doctor; alerter dry-run --since 7d"]
    head += _lines({"cluster": scheduler.cluster} if scheduler.cluster else {})
    head += ["state: alerter.db             # under systemd: /var/lib/alerter/alerter.db"]
    head += ["", "jobs:", *(f"  {line}" for line in _lines(scheduler.settings)), "", "metrics:"]
    for source in sources:
        head += (f"  {' ' if n else '-'} {line}" for n, line in enumerate(_lines(source)))
    return "\n".join((*head, "", _MAIL, "defaults:\n")) + _SHADOW + _rules(metrics)


def _lines(settings: Settings) -> Iterator[str]:
    for key, value in settings.items():
        bare = isinstance(value, str) and re.fullmatch(r"(?!(?i:null)$)[\w/][\w/.:-]*\w", value)
        if value:
            yield f"{key}: {value if bare else json.dumps(value, ensure_ascii=False)}"


def _rules(metrics: Collection[str]) -> str:
    """Returns the shipped defaults and rules. A rule that lacks its data becomes a comment."""
    path = shipped("rules.yaml")
    rules = load.read(Document(path)).policy.rules
    defaults, heading, text = (
        path.read_text("utf-8").partition("\ndefaults:\n")[2].partition("\nrules:\n")
    )
    blocks = []
    for block in re.split(r"^(?=  [\w-]+:)", text, flags=re.MULTILINE)[1:]:
        needed = {each.metric.collected for each in rules[block.split(":")[0].strip()].measures()}
        if lacking := sorted(needed - set(metrics)):
            block = f"  # No data was found for {', '.join(lacking)}:\n" + re.sub(
                r"(?m)^  ", "  # ", block
            )
        blocks.append(block)
    return defaults + heading + "".join(blocks)
