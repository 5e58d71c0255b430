"""Do the rules get their metrics, and from a collector that is good enough to cancel by?"""

from collections.abc import Iterator, Sequence

from alerter.config.site import Config
from alerter.core.job import Job
from alerter.core.metric import per_of
from alerter.core.text import counted
from alerter.setup.check_result import CheckResult, fault, ok, some
from alerter.setup.survey import StoreSurvey


def metrics(config: Config) -> dict[str, list[str]]:
    """Returns the metrics that the rules need, each with the names of those rules."""
    found: dict[str, list[str]] = {}
    for name, rule in config.policy.rules.items():
        for measure in rule.measures():
            found.setdefault(measure.metric.collected, []).append(name)
    return found


def have_data(
    config: Config, surveys: Sequence[StoreSurvey], running: Sequence[Job]
) -> Iterator[CheckResult]:
    """Checks that some store has data for every metric that a rule needs."""
    needed = metrics(config)
    lacking = [name for name in needed if not any(name in each.by_metric for each in surveys)]
    for name in lacking:
        if any(name in section.series for section in config.metrics):
            fix = f'Have the collector send it, or correct its names under "series" for {name}.'
        else:
            fix = 'Add a source that collects it under "metrics", or drop the rule.'
        # Some collectors say nothing of a GPU until a job holds it.
        grave = per_of(name) == "node" or any(job.gpus for job in running)
        text = f"there is no data for {name}, so {some(needed[name])} cannot tell"
        yield fault("rules", text, fix, grave=grave)
    if not config.rules:
        yield fault("rules", "there is no rule", 'Add one under "rules".', grave=False)
    elif not lacking:
        shadows = sum(rule.shadow for rule in config.policy.rules.values())
        text = f"every metric of {counted(len(config.rules), 'rule')} has data"
        yield ok("rules", f"{text} ({shadows} in shadow)" if shadows else text)


def safe_to_cancel(config: Config) -> Iterator[CheckResult]:
    """Checks that no rule cancels by CPU use from a collector that misses short processes."""
    sources = [section for section in config.metrics if "cpu.cores" in section.series]
    if not (polling := [each.preset or each.name for each in sources if each.polls_processes]):
        return
    for name, rule in config.policy.rules.items():
        by_cpu = any(each.metric.collected == "cpu.cores" for each in rule.measures())
        # Where the GPUs must be idle as well, they confirm the verdict.
        by_gpu = any(each.metric.per == "gpu" for each in rule.measures()) and rule.when.needs_gpu
        if rule.cancels and by_cpu and not by_gpu:
            text = (
                f"{name} cancels by CPU use, and {some(polling)} misses short-lived processes: "
                "a busy build or shell loop can read as idle"
            )
            fix = (
                "Take CPU use from a collector that reads cgroups, or drop the cancel step. If "
                'this one does read cgroups, set "polls_processes: false" for it.'
            )
            # A second source that saw the work is believed, but it may be silent on that job.
            grave = config.allow_cancel and not rule.shadow and len(polling) == len(sources)
            yield fault("cancel", text, fix, grave=grave)
