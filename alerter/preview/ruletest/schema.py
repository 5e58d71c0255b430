"""A file of rule tests."""

import math
from typing import Annotated, Any, Self

from pydantic import PlainValidator, ValidationInfo, model_validator

from alerter.config.document import fold
from alerter.config.fields import (
    Count,
    Duration,
    Filled,
    Flag,
    Many,
    Misplaced,
    Period,
    Section,
    Size,
    Text,
    context_of,
    text_of,
    whole,
)
from alerter.config.rules import Recipients, RuleName
from alerter.core.errors import likely
from alerter.core.units import DAY, GIB
from alerter.preview.ruletest.timeline import Timeline

LONGEST = 62 * DAY


def _use(value: Any, info: ValidationInfo) -> dict[str, list[Timeline]]:
    if not isinstance(value, dict):
        raise ValueError('expected lines like "gpu.util: 0% for 1h, 90% for 10m"')
    metrics = context_of(info).metrics
    use: dict[str, list[Timeline]] = {}
    for key, lines in value.items():
        if (name := fold(key)) not in metrics:
            raise Misplaced(f'unknown metric "{key}". {likely(name, metrics)}', key)
        use[name] = []
        for number, line in enumerate(lines if isinstance(lines, list) else [lines]):
            try:
                use[name].append(Timeline.parse(text_of(line), metrics[name].kind))
            except ValueError as error:
                raise Misplaced(str(error), key, number) from None
    return use


class JobSection(Section):
    id: Text = ""
    user: Text = "user"
    group: Text = ""
    account: Text = ""
    partition: Text = ""
    qos: Text = ""
    reservation: Text = ""
    name: Text = ""
    comment: Text = ""
    interactive: Flag = False
    node: Many[Text] = []
    nodes: Annotated[int, whole(1, 1000)] = 1
    cpus: Count = 0
    mem: Size = 8 * GIB
    gpus: Annotated[int, whole(0, 1000)] = 0
    gpu_model: Text = ""
    time_limit: Period | None = None
    start: Duration = 0
    runs_for: Period = 0
    use: Annotated[dict[str, list[Timeline]], PlainValidator(_use)] = {}

    @property
    def length(self) -> float:
        ends = [line.ends[-1] for lines in self.use.values() for line in lines]
        return self.runs_for or max(filter(math.isfinite, ends), default=0)

    @property
    def node_count(self) -> int:
        return len(self.node) or self.nodes

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if not self.length:
            raise ValueError('say how long it runs: "runs_for", or a timeline like "0% for 2h"')
        if self.start + self.length > LONGEST:
            raise ValueError(f"a test lasts at most {LONGEST // DAY} days")
        for name, lines in self.use.items():
            part, count = ("GPU", self.gpus) if name[:4] == "gpu." else ("node", self.node_count)
            if not count or len(lines) not in (1, count):
                message = f"the job has {count} {part}(s): give one timeline, or one for each"
                raise Misplaced(message, "use", name)
        return self


class ExpectedSection(Section):
    at: Duration
    job: Text = ""
    rule: RuleName = ""
    mail: Recipients = []
    cancel: Flag = False
    digest: Text = ""
    user: Text = ""

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if self.digest and (self.job or self.rule or self.cancel):
            raise Misplaced('a digest is about a "user", not a job, a rule or a cancel', "digest")
        if self.user and not self.digest:
            raise Misplaced('"user" goes with "digest": for a rule, name the "job"', "user")
        if self.at > LONGEST:
            raise Misplaced(f"a test lasts at most {LONGEST // DAY} days", "at")
        return self


class TestSection(Section):
    name: Text
    begins: Text = ""
    jobs: Annotated[Many[JobSection], Filled]
    expect: Many[ExpectedSection]

    @property
    def ids(self) -> list[str]:
        return [job.id or str(number) for number, job in enumerate(self.jobs, 1)]

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if len(set(self.ids)) < len(self.ids):
            raise Misplaced("two jobs have the same id", "jobs")
        for number, expected in enumerate(self.expect):
            if expected.job and expected.job not in self.ids:
                message = f'no job has the id "{expected.job}". {likely(expected.job, self.ids)}'
                raise Misplaced(message, "expect", number, "job")
        return self


class TestFile(Section):
    config: Text = ""
    tests: Annotated[Many[TestSection], Filled]
