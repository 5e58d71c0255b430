"""The `rules:` and `defaults:` sections."""

import math
import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from alerter.config import fields
from alerter.config.fields import (
    Duration,
    Filled,
    Flag,
    Many,
    Misplaced,
    Reader,
    Section,
    Share,
    Text,
    reads,
)
from alerter.core import hostlist
from alerter.core.condition import WHOLE_JOB, Condition, Line, parse_line
from alerter.core.errors import likely
from alerter.core.memory.diagnosis import Cause
from alerter.core.policy import ADMINS, JOB, OWNER, SPONSOR, Rule, Step
from alerter.core.selector import Selector, split_names
from alerter.core.units import DAY

_MOST_HOSTS = 2 * hostlist.MOST_HOSTS


def _parse_condition_line(value: Any, info: ValidationInfo) -> Line:
    return parse_line(fields.text_of(value), fields.context_of(info).metrics)


def _until(value: Any, info: ValidationInfo) -> float:
    return fields.moment(fields.text_of(value), fields.context_of(info).zone, end_of_day=True)


def _rule_name(value: Any, info: ValidationInfo) -> str:
    name, rules = fields.text_of(value), fields.context_of(info).rules
    if known := next((rule for rule in rules if rule.lower() == name.lower()), None):
        return known
    raise ValueError(f'no rule is named "{name}". {likely(name, rules)}')


def _advice(value: Any) -> dict[str, str]:
    if not isinstance(value, dict):
        return {"default": fields.text_of(value)}
    found = {}
    for key, text in value.items():
        try:
            found[_cause(key, "default")] = fields.text_of(text)
        except ValueError as error:
            raise Misplaced(str(error), key) from None
    return found


def _cause(text: str, *also: str) -> str:
    if (cause := re.sub("[_ ]", "-", text.strip().lower())) not in (known := [*Cause, *also]):
        raise ValueError(f'unknown cause "{text}". {likely(cause, known)}')
    return cause


def _channel_name(value: Any, info: ValidationInfo) -> str:
    name, channels = fields.text_of(value), [JOB, *fields.context_of(info).channels]
    if known := next((each for each in channels if each.lower() == name.lower()), None):
        return known
    raise ValueError(f'no channel is named "{name}". {likely(name, channels)}')


def _command(value: Any, info: ValidationInfo) -> tuple[str, ...]:
    if not isinstance(value, list):
        if " " in fields.text_of(value):
            raise ValueError('no shell reads this: write a list, like [/bin/program, "{job}"]')
        value = [value]
    if not value:
        raise ValueError("this list is empty: name a program, and then its arguments")
    for number, word in enumerate(value):
        if not isinstance(word, str):
            raise Misplaced('expected one word. Put "{job}" and "{user}" in quotes.', number)
        if not word.isprintable() or not (word or number):
            raise Misplaced("expected one line of text", number)
        for name in re.findall(r"(?<![$%])\{([A-Za-z_]+)\}", word):
            if name not in ("job", "user") or not number:
                message = (
                    f'only "{{job}}" and "{{user}}" are filled in, in arguments: not {{{name}}}'
                )
                raise Misplaced(message, number)
    program = str(fields.path_of(value[0], info).absolute()) if "/" in value[0] else str(value[0])
    return (program, *map(str, value[1:]))


def _recipient(text: str) -> str:
    if "@" in text:
        return fields.address(text)
    if text.lower() not in (roles := (OWNER, ADMINS, SPONSOR)):
        raise ValueError(f'"{text}" is no role and no address. {likely(text, roles)}')
    return text.lower()


def _repeat(text: str) -> float:
    return math.inf if text.lower() == "never" else fields.period(text)


def _nodes(value: Any, info: ValidationInfo) -> list[str]:
    """Expands a host list. As a shell pattern, the [...] of `n[01-16]` would be one character."""
    text, context = fields.text_of(value), fields.context_of(info)
    if not re.search(r"\[[0-9,-]+\]", text):
        return split_names(text)
    if context.hosts > _MOST_HOSTS:
        return []  # The file has already been refused for this.
    context.hosts += len(hosts := hostlist.expand(text))
    if context.hosts > _MOST_HOSTS:
        message = f"all host lists together name at most {_MOST_HOSTS:,} hosts"
        raise ValueError(f"{message}: use a pattern like gpu*, or name the partition")
    return hosts


When = Annotated[Many[Annotated[Line, Reader(_parse_condition_line, kind="condition")]], Filled]
Repeat = Annotated[Many[Annotated[float, reads(_repeat, "duration")]], Filled]
Recipients = Annotated[Many[Annotated[str, reads(_recipient, "recipient")]], Filled]
Channels = Annotated[Many[Annotated[str, Reader(_channel_name, kind="name")]], Filled]
Command = Annotated[tuple[str, ...], Reader(_command, kind="list of text")]
RuleName = Annotated[str, Reader(_rule_name, kind="name")]
Names = Annotated[Many[Annotated[list[str], reads(split_names, "pattern")]], Filled]


class SelectorSection(Section):
    """An entry of `match` or `except`. A job fits an entry when it fits all the entry's keys,
    and fits a list when it fits any item.
    """

    user: Names = []
    """The owner."""
    group: Names = []
    """The group."""
    account: Names = []
    """The account."""
    partition: Names = []
    """The partition."""
    qos: Names = []
    """The QOS."""
    reservation: Names = []
    """The reservation."""
    name: Annotated[Many[Annotated[list[str], reads(lambda text: [text], "pattern")]], Filled] = []
    """The job's name."""
    node: Annotated[Many[Annotated[list[str], Reader(_nodes, kind="pattern")]], Filled] = []
    """Any of the job's nodes. Takes host lists too: `gpu[01-16]`."""
    gpu_model: Names = []
    """Any of the job's GPUs, as the scheduler names them."""
    interactive: Flag | None = None
    """`true` for `salloc` and `srun`, `false` for batch jobs."""
    until: Annotated[float, Reader(_until, kind="time")] = math.inf
    """Only up to this time. A date includes that whole day."""
    first: Duration = math.inf
    """Only for this much of the job's run time."""
    reason: Text = ""
    """A note, shown by `dry-run` and `explain`."""

    @classmethod
    def prepared(cls, data: dict[str, Any]) -> dict[str, Any]:
        # A key without a value must stay an error here. Dropping it would select every job.
        return data

    @model_validator(mode="after")
    def _check_has_a_key(self) -> Self:
        if self.model_fields_set <= {"reason"}:
            raise ValueError("this entry selects every job: add a key such as user or partition")
        return self

    def selector(self) -> Selector:
        """Builds the policy's selector."""
        lists = {key: value for key, value in self if isinstance(value, list) and value}
        patterns = {key: [one for some in value for one in some] for key, value in lists.items()}
        return Selector(patterns, self.interactive, self.until, self.first, self.reason)


class StepSection(Section):
    """One step of a rule's ladder."""

    after: Duration = 0
    """The wait since the relay accepted the step before. For the first step, since the job was
    found `low`.
    """
    mail: Recipients = []
    """`owner`, `admins`, `sponsor` (of the job's account), or addresses."""
    notify: Channels = []
    """[Channels](../guide/channels.md) to tell. `job` is the job's terminal or error output."""
    run: Command = ()
    """A [program and its arguments](../guide/actions.md), started once for a job, with no shell.
    It must come after a mail to the owner.
    """
    cancel: Flag = False
    """End the job and tell its owner. This step must be last, and after a mail to the owner."""
    when: When = []
    """A further condition. The ladder waits at this step until it holds."""
    causes: Annotated[Many[Annotated[str, reads(_cause, "cause")]], Filled] = []
    """The step is only for jobs with one of these [causes](causes.md). Default: for all."""

    @model_validator(mode="after")
    def _check_has_an_action(self) -> Self:
        if not (self.mail or self.notify or self.run or self.cancel):
            raise ValueError('a step needs "mail", "notify", "run" or "cancel: true"')
        return self

    def steps(self) -> list[Step]:
        """Builds the policy's steps. A command is one of its own, before the rest of this one.

        A cancel always mails the owner.
        """
        to = tuple(dict.fromkeys([OWNER, *self.mail] if self.cancel else self.mail))
        when = Condition(tuple(self.when)) if self.when else None
        causes, notify = tuple(self.causes), tuple(dict.fromkeys(self.notify))
        found = [Step((), self.after, when, run=self.run, causes=causes)] if self.run else []
        if to or notify:
            after = 0 if self.run else self.after
            found.append(Step(to, after, when, self.cancel, notify, causes=causes))
        return found


def _check_actions(steps: list[StepSection]) -> list[StepSection]:
    for number, step in enumerate(steps):
        if (step.cancel or step.run) and not any(OWNER in it.mail for it in steps[:number]):
            action = "a cancel" if step.cancel else "a command"
            message = f"{action} needs a warning first: add the step {{mail: owner}} before it"
            raise Misplaced(message, number)
        if step.cancel and number < len(steps) - 1:
            message = 'nothing follows a cancel: its own "mail" says who else is told of it'
            raise Misplaced(message, number + 1)
    return steps


class DefaultsSection(Section):
    """Settings for every rule. A rule can set its own."""

    repeat: Repeat = [DAY]
    """The time until the same step is mailed again, counted from its last mail, also across
    recoveries. `never` mails once. With `[4h, 24h, never]`, each mail takes the next wait, and
    the last wait stays.
    """
    coverage: Share = 0.8
    """The share of a window's samples that must be present."""
    snooze: Duration = 0
    """The longest snooze that an owner may claim for one job."""
    shadow: Flag = False
    """Only record what the rule would do. It sends nothing and affects no live rule."""
    exceptions: Many[SelectorSection] = Field([], alias="except")
    """Jobs to leave alone. A rule's own list adds to that of `defaults`."""


class RuleSection(DefaultsSection):
    """One rule, under its name."""

    when: When
    """The condition under which a job is `low`."""
    match: Annotated[Many[SelectorSection], Filled] = []
    """The jobs that the rule is for. Default: all."""
    unless: Many[RuleName] = []
    """Other rules. A job is `exempt` while one of them finds it `low`, `young` or `unknown`."""
    steps: Annotated[Many[StepSection], Filled, AfterValidator(_check_actions)] = []
    """The ladder. Default: mail the owner."""
    advice: Annotated[dict[str, str], Reader(_advice, kind="text, or map to text")] = {}
    """Text to add to the mail. A map gives a text for each [cause](causes.md), and a `default`."""

    @model_validator(mode="after")
    def _check_conditions(self) -> Self:
        _require_elapsed_for_over_job(self.when, [], "when")
        for number, step in enumerate(self.steps):
            _require_elapsed_for_over_job(step.when, self.when, "steps", number, "when")
        return self

    def rule(self, name: str, defaults: DefaultsSection) -> Rule:
        """Builds the policy's rule, with `defaults` for the keys that are not set."""

        def setting(key: str) -> Any:
            return getattr(self if key in self.model_fields_set else defaults, key)

        return Rule(
            name=name,
            when=Condition(tuple(self.when)),
            steps=tuple(step for each in self.steps for step in each.steps()) or (Step(),),
            repeat=tuple(setting("repeat")),
            coverage=setting("coverage"),
            snooze=setting("snooze"),
            match=tuple(entry.selector() for entry in self.match),
            exceptions=tuple(entry.selector() for entry in defaults.exceptions + self.exceptions),
            unless=tuple(self.unless),
            advice=self.advice.get("default", ""),
            advice_by_cause=self.advice,
            shadow=setting("shadow"),
        )


def _require_elapsed_for_over_job(lines: list[Line], around: list[Line], *at: str | int) -> None:
    whole = any(measure.window == WHOLE_JOB for measure in Condition(tuple(lines)).measures())
    if whole and Condition((*lines, *around)).least_elapsed is None:
        raise Misplaced('"over job" needs a line like "elapsed >= 1h" beside it', *at)
