"""Do the collector and the scheduler call the nodes by the same names?"""

import re
from collections.abc import Collection, Iterator, Sequence

from alerter.core.hostlist import short_name
from alerter.core.job import Job
from alerter.core.text import counted
from alerter.setup.check_result import CheckResult, fault, ok, some
from alerter.setup.survey import Survey


def match(found: Survey, running: Sequence[Job]) -> Iterator[CheckResult]:
    ours = {short_name(node.name) for job in running for node in job.nodes}
    theirs = found.nodes().keys() - {""}
    unheard, strangers = ours - theirs, theirs - ours
    pairs = _alike(strangers, unheard) | _by_job(found, running, unheard)
    due = set().union(*(found.due(metric, running) for metric in found.heard))
    if pairs:
        shown = ", ".join(f"{host}: {node}" for host, node in sorted(pairs.items())[:4])
        text = (
            f"host names do not match on {counted(len(pairs), 'node')}: the scheduler has "
            f"{some(pairs.values())}, and the collector {some(pairs)}"
        )
        more = ", ..." * (len(pairs) > 4)
        yield fault("hosts", text, f'Add "hosts: {{{shown}{more}}}" to this source.')
    elif ours & theirs:
        yield ok("hosts", f"the collector knows {len(ours & theirs):,} of {len(ours):,} busy nodes")
    elif due:
        text = (
            f"host names do not match: jobs run on {some(due)}, "
            f"and the collector has only {some(theirs)}"
        )
        fix = (
            'Map its names to the scheduler\'s under "hosts", or name another tag in "host_tag". '
            "If these are other nodes, start the collector on the busy ones."
        )
        yield fault("hosts", text, fix)


def unique(found: Survey) -> Iterator[CheckResult]:
    if shared := found.namesakes():
        text = (
            f"the clusters {some(set().union(*shared.values()))} use the same node names "
            f"({some(shared)}), so a job can be judged by another cluster's data"
        )
        yield fault("hosts", text, 'Add "where: {cluster: NAME}" to this source.')


def _by_job(found: Survey, running: Sequence[Job], unheard: Collection[str]) -> dict[str, str]:
    """A host that reports a job of one node is that node."""
    jobs = {
        name: job
        for job in running
        if len(job.nodes) == 1 and short_name(job.nodes[0].name) in unheard
        for name in filter(None, (job.id, job.alias))
    }
    pairs = {}
    for heard in found.samples_of():
        if (position := heard.series_query.layout.job) is not None:
            pattern = re.compile(heard.series_query.layout.job_pattern or ".+")
            for key, time in heard.newest.items():
                named = pattern.search(key[position])
                job = jobs.get(named[named.lastindex or 0]) if named else None
                if job and key[0] and time >= job.start:
                    pairs[short_name(key[0])] = job.nodes[0].name
    return pairs


def _alike(strangers: Collection[str], unheard: Collection[str]) -> dict[str, str]:
    """n01 and n1, or n1-ib and n1. Never cpu1 and gpu1: a wrong pair would accuse a busy job."""

    def unpadded(name: str) -> str:
        return re.sub(r"(?<![0-9])0+(?=[0-9])", "", name)

    nodes = {unpadded(node): node for node in unheard}
    hosts: dict[str, list[str]] = {}
    for host in strangers:
        name = unpadded(host)
        for stem in {
            name,
            re.sub(r"[-_][a-z]+[0-9]?$", "", name),
            re.sub(r"^[a-z]+[-_]", "", name),
        }:
            if stem in nodes:
                hosts.setdefault(nodes[stem], []).append(host)
    return {alike[0]: node for node, alike in hosts.items() if len(alike) == 1}
