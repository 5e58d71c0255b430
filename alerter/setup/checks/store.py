"""Does a metric store answer, and does it hold what the preset looks for?"""

import re
import time
from collections.abc import Sequence
from contextlib import suppress

from alerter.config.metrics import MetricsSection
from alerter.core.errors import Failure, Refusal
from alerter.core.job import Job
from alerter.core.units import HOUR, span
from alerter.setup.check_result import CheckResult, fault, ok, some
from alerter.setup.recognise import access, recognise
from alerter.setup.survey import StoreSurvey, survey

_MISADDRESSED = r"not found|\b40[45]\b|reply is not"
_FIXES = {
    r"secret|environment variable": "Let the account that runs alerter read the secret.",
    r"\b40[13]\b|authoriz": 'The token or password is wrong, missing or expired: renew "token_file"'
    ', or "username" and "password_file".',
    r"(?i)certificate": 'Name the certificate of your authority in "ca_file".',
    r'"timeout"': 'See that the store is up, or raise "timeout".',
    r"retention policy": 'Correct "retention_policy", or leave it out.',
    r"database not found": 'Correct "database".',
    _MISADDRESSED: 'Check "source", and "url" with its path.',
}


def unreachable(section: MetricsSection, failure: Failure) -> CheckResult:
    """Reports a store that failed, with the fix that its message suggests."""
    why = section.without_secrets(str(failure))
    fixes = (fix for sign, fix in _FIXES.items() if re.search(sign, why))
    fix = next(fixes, 'See that the store is up, and check "url".')
    if re.search(_MISADDRESSED, why) and "retention policy" not in why:
        fix = _instead(section)[1] or fix
    return fault("metrics", f"{section.name}: {why}", fix)


def presence(found: StoreSurvey, running: Sequence[Job]) -> CheckResult:
    """Checks that the store has samples that name their hosts, and says which settings would."""
    section = found.section
    if any(found.nodes()):
        lacking = [name for name in section.series if name not in found.by_metric]
        text = f"{section.name} has {', '.join(found.by_metric)}"
        return ok("metrics", f"{text}; it lacks {', '.join(lacking)}" if lacking else text)
    if found.by_metric:
        tags = some(each.query.tags[0] for each in found.samples_of())
        text = f"{section.name}: no sample names its host in the tag {tags}"
        return fault(
            "metrics", text, _instead(section)[1] or 'Set "host_tag" to the tag that does.'
        )
    wanted = f'preset "{section.preset}"' if section.preset else '"series"'
    text = f"{section.name} holds no data for {wanted}"
    with suppress(Failure):
        if section.where and survey(section.model_copy(update={"where": {}}), found.now).by_metric:
            return fault(
                "metrics", f'{text} that fits "where"', 'Correct "where", or leave it out.'
            )
    wrong, fix = _instead(section)
    by_job = all(series.job_tag for each in section.series.values() for series in each)
    wait = section.lag + 2 * section.interval
    if by_job and not wrong and all(job.start + wait > found.now for job in running):
        fix = f"Check again when a job has run for {span(wait)}: until then none is due."
        return fault("metrics", text, fix, grave=False)
    other = (
        "No other preset fits either. If the collector has stopped, start it. Otherwise check "
        'that it writes to this store, and map its names under "series".'
    )
    return fault("metrics", f"{text}: wrong {wrong}" if wrong else text, fix or other)


def _instead(section: MetricsSection) -> tuple[str, str]:
    """Returns which settings are wrong, and the fix, if the server has data for a preset."""
    try:
        matches = recognise(access(section), time.time(), HOUR) if section.url else []
    except (Failure, Refusal):
        return "", ""
    changes = [
        {
            key: value
            for key in ("source", "database", "preset")
            if (value := getattr(match.survey.section, key)) and value != getattr(section, key)
        }
        for match in sorted(matches, key=lambda match: -len(match.offers))
    ]
    # The fewest changes, and of those one that keeps the preset.
    best = min(filter(None, changes), key=lambda it: (len(it), "preset" in it), default=None)
    if not best:
        return "", ""
    settings = " and ".join(f'"{key}: {value}"' for key, value in best.items())
    return " and ".join(best), f"Set {settings}, which has data."
