"""The models of a file of rule tests. Their docstrings go into the manual's page of keys."""

import math
from typing import Annotated, Any, Self

from pydantic import Field, ValidationInfo, model_validator

from alerter.config.document import fold
from alerter.config.fields import (
    Count,
    Duration,
    Filled,
    Flag,
    Many,
    Misplaced,
    Period,
    Reader,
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
    """A simulated job. Its totals are spread evenly over its nodes."""

    id: Text = ""
    """For `expect`. Default: 1, 2 and so on."""
    user: Text = "user"
    """The owner. Jobs of one user share `at_most_every`, which can delay a mail."""
    group: Text = ""
    """The group."""
    account: Text = ""
    """The account."""
    partition: Text = ""
    """The partition."""
    qos: Text = ""
    """The QOS."""
    reservation: Text = ""
    """The reservation."""
    name: Text = ""
    """The job's name."""
    comment: Text = ""
    """The comment."""
    interactive: Flag = False
    """Not a batch job."""
    node: Many[Text] = []
    """The nodes' names, in place of `nodes`."""
    nodes: Annotated[int, whole(1, 1000)] = 1
    """How many nodes."""
    cpus: Count = 0
    """Total CPUs. Default: one per node."""
    mem: Size = 8 * GIB
    """Total memory."""
    gpus: Annotated[int, whole(0, 1000)] = 0
    """Total GPUs."""
    gpu_model: Text = ""
    """The GPUs' model."""
    time_limit: Period | None = None
    """For `time_limit` and `time_left`. It does not end the job."""
    start: Duration = 0
    """How long after the test begins."""
    runs_for: Period = 0
    """The run time. Default: its longest timeline."""
    use: Annotated[dict[str, list[Timeline]], Reader(_use, kind="map")] = {}
    """A timeline for each metric. Default: no data."""

    @property
    def length(self) -> float:
        """The run time in seconds, or 0 if neither `runs_for` nor a timeline gives it."""
        ends = [line.ends[-1] for lines in self.use.values() for line in lines]
        return self.runs_for or max(filter(math.isfinite, ends), default=0)

    @property
    def node_count(self) -> int:
        """The number of nodes, whether they are named or counted."""
        return len(self.node) or self.nodes

    @model_validator(mode="after")
    def _check_keys_together(self) -> Self:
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


class WaitingSection(Section):
    """Jobs that wait for resources. Those of a running job's own user do not count for it."""

    user: Text = "other"
    """The owner."""
    count: Annotated[int, whole(1, 1_000_000)] = 1
    """How many such jobs wait."""
    gpus: Annotated[int, whole(0, 1000)] = 0
    """The GPUs that each asks for."""
    gpu_model: Text = ""
    """The model that they ask for. Default: any."""
    node: Many[Text] = []
    """The nodes that they could run on, as the jobs name them under `node`. Default: all."""
    start: Duration = Field(0, alias="from")
    """How long after the test begins they begin to wait."""
    until: Period | None = None
    """How long after the test begins they cease to wait. Default: never."""

    @model_validator(mode="after")
    def _check_keys_together(self) -> Self:
        if self.until is not None and self.until <= self.start:
            raise Misplaced('"until" must be later than "from"', "until")
        if self.gpu_model and not self.gpus:
            raise Misplaced('"gpu_model" needs "gpus", the number that each asks for', "gpu_model")
        return self


class ExpectedSection(Section):
    """A notice or a digest that must be sent."""

    at: Duration
    """How long after the test begins. The notice must come in the first cycle from then on."""
    job: Text = ""
    """The job's id. Default: any."""
    rule: RuleName = ""
    """The rule. Default: any."""
    mail: Recipients = []
    """The step's recipients, as the rule names them. Default: any."""
    cancel: Flag = False
    """The step is a cancel."""
    digest: Text = ""
    """A digest's name, in place of `job` and `rule`."""
    user: Text = ""
    """The user whom the digest is about. Default: any."""
    account: Text = ""
    """The account that a digest `by: account` is about. Default: any."""

    @model_validator(mode="after")
    def _check_keys_together(self) -> Self:
        if self.digest and (self.job or self.rule or self.cancel):
            raise Misplaced('a digest is about a "user", not a job, a rule or a cancel', "digest")
        if self.user and not self.digest:
            raise Misplaced('"user" goes with "digest": for a rule, name the "job"', "user")
        if self.account and (self.user or not self.digest):
            raise Misplaced('"account" goes with "digest", in place of "user"', "account")
        if self.at > LONGEST:
            raise Misplaced(f"a test lasts at most {LONGEST // DAY} days", "at")
        return self


class TestSection(Section):
    """One test. It starts from an empty state, and lasts until its last job ends: at most 62
    days.
    """

    name: Text
    """Shown in the result."""
    begins: Text = ""
    """The start, in the site's zone. It matters for sending hours and `until`. Default: Monday
    2024-01-08, 00:00.
    """
    jobs: Annotated[Many[JobSection], Filled]
    """The jobs."""
    waiting: Many[WaitingSection] = []
    """The queue, for `waiting_jobs` and `waiting_gpus`. Default: nobody waits."""
    expect: Many[ExpectedSection]
    """**Every** notice of the test, in any order. `[]` for none."""

    @property
    def ids(self) -> list[str]:
        """Each job's id: its own, or else its position from 1."""
        return [job.id or str(number) for number, job in enumerate(self.jobs, 1)]

    @model_validator(mode="after")
    def _check_keys_together(self) -> Self:
        if len(set(self.ids)) < len(self.ids):
            raise Misplaced("two jobs have the same id", "jobs")
        for number, waiting in enumerate(self.waiting):
            if waiting.node and not any(job.node for job in self.jobs):
                message = 'no job names its nodes: give the jobs a "node" too'
                raise Misplaced(message, "waiting", number, "node")
        for number, expected in enumerate(self.expect):
            if expected.job and expected.job not in self.ids:
                message = f'no job has the id "{expected.job}". {likely(expected.job, self.ids)}'
                raise Misplaced(message, "expect", number, "job")
        return self


class TestFile(Section):
    """A file for `alerter test`."""

    config: Text = ""
    """The rules to test, relative to this file. `-c` overrides it. Default: found as usual."""
    tests: Annotated[Many[TestSection], Filled]
    """The tests."""
