"""The letters of a digest by user. A sponsor is shown only the jobs of the sponsor's account."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from alerter.core.digests.reading import Details, Finding, Reading
from alerter.core.digests.sums import Sums, in_words, is_about_waste, judge, only_use
from alerter.core.memory.letters import Letter
from alerter.core.policy import SPONSOR
from alerter.core.verdict import LOW


@dataclass(frozen=True)
class _Part:
    """One user's jobs in one account."""

    sums: Sums
    details: Details


def letters_to_users(
    reading: Reading, findings: Mapping[str, Finding]
) -> tuple[list[Letter], list[Letter]]:
    """One letter for each user, and then the letters as they are posted.

    The two differ where a step mails the sponsor of a user who has jobs in several accounts.
    """
    digest, when = reading.digest, reading.digest.when
    details = {user: Details(when) for user in findings}
    sponsored = {user for user, it in findings.items() if SPONSOR in digest.step(it.times).to}
    parts: dict[str, dict[str, _Part]] = {
        user: defaultdict(lambda: _Part(reading.empty_sums(), Details(when))) for user in findings
    }
    for job, counted in reading.jobs_of(findings):
        details[job.user].add(job, counted)
        if job.user in sponsored:
            part = parts[job.user][job.account]
            part.sums.add(counted)
            part.details.add(job, counted)
    letters: list[Letter] = []
    posted: list[Letter] = []
    for user, finding in findings.items():
        only_account = next(iter(parts[user])) if len(parts[user]) == 1 else ""
        letters.append(letter := reading.letter(user, only_account, finding, details[user]))
        posted += _split(letter, parts[user], reading) if len(parts[user]) > 1 else [letter]
    return letters, posted


def _split(whole: Letter, parts: Mapping[str, _Part], reading: Reading) -> Iterator[Letter]:
    """The whole letter for the other recipients, and its part for each sponsor who is told."""
    if others := tuple(role for role in whole.to if role != SPONSOR):
        yield replace(whole, to=others)
    # The values that met the condition would tell a sponsor of the other accounts' jobs.
    reason = f"the user's jobs in all accounts together met {in_words(reading.digest.when)}"
    if whole.times > 1:
        reason += f", in {whole.times} periods in a row"
    told = [name for name, part in parts.items() if _shares_the_fault(part, reading)]
    most_waste = max(parts, key=lambda name: parts[name].sums.hours[whole.about].idle)
    for account in filter(None, sorted(told or [most_waste])):
        part = parts[account]
        letter = reading.letter(whole.user, account, Finding(part.sums, reason, 1), part.details)
        yield replace(letter, to=(SPONSOR,), partial=True, copy=bool(others))


def _shares_the_fault(part: _Part, reading: Reading) -> bool:
    """Whether the jobs in this account show what the digest found, however few their hours are."""
    when, use = reading.digest.when, only_use(reading.digest.when)
    if not is_about_waste(when):
        return part.sums.hours[part.details.about].held > 0
    if use.lines and judge(use, part.sums, Sums(), reading.digest.coverage)[0] is not LOW:
        return False
    return any(True for _ in part.details.worst.entries())
