"""`tune` from a real InfluxDB, against one replay of the same rules."""

from alerter.preview.replay import replay
from alerter.preview.tune.grid import candidates_for
from alerter.preview.tune.one_pass import OnePass
from alerter.preview.tune.report import report
from alerter.preview.tune.results import results_of
from alerter.preview.tune.trial import with_rules
from bench.cluster import DAY, MONDAY, Cluster
from bench.figures import Meter, at_most, progress
from bench.server import serving
from bench.site import configure

_RULE = "idle-gpu"


def rows(folder, size):
    cluster, until = Cluster(size.jobs // 10), MONDAY + round(size.days * DAY)
    with serving(folder, cluster) as server:
        config = configure(folder, server.database.url, server.database.name)
        progress(f"loading {size.days:g} days of {cluster.jobs:,} jobs")
        server.load(MONDAY, until)
        server.settle(2)
        runs = {run.job.key: [(run.start, run.job)] for run in cluster.runs(MONDAY, until)}
        # A replay of a single rule is the cheapest, and so the hardest to stay within.
        alone = with_rules(config, {_RULE: config.rules[_RULE]})
        for each, which in (config, f"one of {len(config.rules)} rules"), (alone, "the only rule"):
            progress(f"replaying and tuning {which}")
            count, ratio, detail = _compare(each, runs, until, server.pid)
            measure = (
                f"`tune` of {which}: {count} candidates on {size.days:g} days of "
                f"{cluster.jobs:,} jobs, against a replay"
            )
            yield at_most(measure, ratio, 3, detail)


def _compare(config, runs, until, pid):
    replaying, tuning, rule = Meter(pid), Meter(pid), config.policy.rules[_RULE]
    with replaying.running():
        outcome = replay(config, runs, MONDAY, until)
    with tuning.running():
        tried = OnePass(config, _RULE, candidates_for(config, rule))
        results = results_of(tried, tried.run(runs, MONDAY, until), until, until)
        report(rule, results)
    current = next(result for result in results if result.candidate.current)
    if outcome.failure or not current.flagged:
        raise RuntimeError(outcome.failure or "the rule found no idle job")
    if current.flagged.keys() != outcome.flagged[_RULE]:
        raise RuntimeError("tune and the replay flagged different jobs")
    mails = sum(result.mails for result in results)
    detail = f"{tuning.per(1)} against {replaying.per(1)}; {mails:,} mails of all candidates"
    return len(results), tuning.total / replaying.total, detail
