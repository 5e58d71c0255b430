"""The `rules:` and `defaults:` sections."""

import math
import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, PlainValidator, ValidationInfo, model_validator

from alerter.config import fields
from alerter.config.fields import (
    Duration,
    Filled,
    Flag,
    Many,
    Misplaced,
    Section,
    Share,
    Text,
    reads,
)
from alerter.core import hostlist
from alerter.core.condition import WHOLE_JOB, Condition, Line, parse_line
from alerter.core.errors import likely
from alerter.core.policy import ADMINS, OWNER, SPONSOR, Rule, Step
from alerter.core.selector import Selector
from alerter.core.units import DAY


def _line(value: Any, info: ValidationInfo) -> Line:
    return parse_line(fields.text_of(value), fields.context_of(info).metrics)


def _until(value: Any, info: ValidationInfo) -> float:
    return fields.moment(fields.text_of(value), fields.context_of(info).zone, end_of_day=True)


def _rule_name(value: Any, info: ValidationInfo) -> str:
    name, rules = fields.text_of(value), fields.context_of(info).rules
    if known := next((rule for rule in rules if rule.lower() == name.lower()), None):
        return known
    raise ValueError(f'no rule is named "{name}". {likely(name, rules)}')


def _recipient(text: str) -> str:
    if "@" in text:
        return fields.address(text)
    if text.lower() not in (roles := (OWNER, ADMINS, SPONSOR)):
        raise ValueError(f'"{text}" is no role and no address. {likely(text, roles)}')
    return text.lower()


def _repeat(text: str) -> float:
    return math.inf if text.lower() == "never" else fields.period(text)


def _names(text: str) -> list[str]:
    """`alice, bob` without brackets is two names: no such name holds a comma."""
    return re.split(r"\s*,\s*(?![^\[]*\])", text)


def _nodes(text: str) -> list[str]:
    """Admins write host lists, and a shell would read `n[01-16]` as one character."""
    return hostlist.expand(text) if re.search(r"\[[0-9,-]+\]", text) else _names(text)


When = Annotated[Many[Annotated[Line, PlainValidator(_line)]], Filled]
Repeat = Annotated[Many[Annotated[float, reads(_repeat)]], Filled]
Recipients = Annotated[Many[Annotated[str, reads(_recipient)]], Filled]
RuleName = Annotated[str, PlainValidator(_rule_name)]
Names = Annotated[Many[Annotated[list[str], reads(_names)]], Filled]


class SelectorSection(Section):
    user: Names = []
    group: Names = []
    account: Names = []
    partition: Names = []
    qos: Names = []
    reservation: Names = []
    name: Annotated[Many[Annotated[list[str], reads(lambda text: [text])]], Filled] = []
    node: Annotated[Many[Annotated[list[str], reads(_nodes)]], Filled] = []
    gpu_model: Names = []
    interactive: Flag | None = None
    until: Annotated[float, PlainValidator(_until)] = math.inf
    first: Duration = math.inf
    reason: Text = ""

    @classmethod
    def prepared(cls, data: dict[str, Any]) -> dict[str, Any]:
        return data  # here an empty key must not count as absent: that would select everybody

    @model_validator(mode="after")
    def _selects(self) -> Self:
        if self.model_fields_set <= {"reason"}:
            raise ValueError("this entry selects every job: add a key such as user or partition")
        return self

    def selector(self) -> Selector:
        lists = {key: value for key, value in self if isinstance(value, list) and value}
        patterns = {key: [one for some in value for one in some] for key, value in lists.items()}
        return Selector(patterns, self.interactive, self.until, self.first, self.reason)


class StepSection(Section):
    after: Duration = 0
    mail: Recipients = []
    cancel: Flag = False
    when: When = []

    @model_validator(mode="after")
    def _acts(self) -> Self:
        if not self.mail and not self.cancel:
            raise ValueError('a step needs "mail" or "cancel: true"')
        return self

    def step(self) -> Step:
        to = dict.fromkeys([OWNER] * self.cancel + self.mail)
        when = Condition(tuple(self.when)) if self.when else None
        return Step(tuple(to), self.after, when, self.cancel)


def _ladder(steps: list[StepSection]) -> list[StepSection]:
    for number, step in enumerate(steps):
        if step.cancel and not any(OWNER in earlier.mail for earlier in steps[:number]):
            message = "a cancel needs a warning first: add the step {mail: owner} before it"
            raise Misplaced(message, number)
        if step.cancel and number < len(steps) - 1:
            message = 'nothing follows a cancel: its own "mail" says who else is told of it'
            raise Misplaced(message, number + 1)
    return steps


class DefaultsSection(Section):
    repeat: Repeat = [DAY]
    coverage: Share = 0.8
    snooze: Duration = 0
    shadow: Flag = False
    exceptions: Many[SelectorSection] = Field([], alias="except")


class RuleSection(DefaultsSection):
    when: When
    match: Annotated[Many[SelectorSection], Filled] = []
    unless: Many[RuleName] = []
    steps: Annotated[Many[StepSection], Filled, AfterValidator(_ladder)] = []
    advice: Text = ""

    @model_validator(mode="after")
    def _sound(self) -> Self:
        _bounded(self.when, [], "when")
        for number, step in enumerate(self.steps):
            _bounded(step.when, self.when, "steps", number, "when")
        return self

    def rule(self, name: str, defaults: DefaultsSection) -> Rule:
        def setting(key: str) -> Any:
            return getattr(self if key in self.model_fields_set else defaults, key)

        return Rule(
            name=name,
            when=Condition(tuple(self.when)),
            steps=tuple(step.step() for step in self.steps) or (Step(),),
            repeat=tuple(setting("repeat")),
            coverage=setting("coverage"),
            snooze=setting("snooze"),
            match=tuple(entry.selector() for entry in self.match),
            exceptions=tuple(entry.selector() for entry in defaults.exceptions + self.exceptions),
            unless=tuple(self.unless),
            advice=self.advice,
            shadow=setting("shadow"),
        )


def _bounded(lines: list[Line], around: list[Line], *at: str | int) -> None:
    whole = any(measure.window == WHOLE_JOB for measure in Condition(tuple(lines)).measures())
    if whole and Condition((*lines, *around)).least_elapsed is None:
        raise Misplaced('"over job" needs a line like "elapsed >= 1h" beside it', *at)
