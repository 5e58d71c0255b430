"""Do the collector and the scheduler call the nodes by the same names?"""

import re
from collections.abc import Collection, Iterator, Sequence

from alerter.core.hostlist import short_name
from alerter.core.job import Job
from alerter.core.text import counted
from alerter.setup.check_result import CheckResult, fault, ok, some
from alerter.setup.survey import StoreSurvey


def match(found: StoreSurvey, running: Sequence[Job]) -> Iterator[CheckResult]:
    """Checks that the collector knows the busy nodes, and suggests a mapping if names differ."""
    ours = {short_name(node.name) for job in running for node in job.nodes}
    theirs = found.nodes().keys() - {""}
    unmatched_nodes, unmatched_hosts = ours - theirs, theirs - ours
    pairs = _alike(unmatched_hosts, unmatched_nodes) | _by_job(found, running, unmatched_nodes)
    due = set().union(*(found.due(metric, running) for metric in found.by_metric))
    if pairs:
        shown = ", ".join(f"{host}: {node}" for host, node in sorted(pairs.items())[:4])
        text = (
            f"host names do not match on {counted(len(pairs), 'node')}: the scheduler has "
            f"{some(pairs.values())}, and the collector {some(pairs)}"
        )
        more = ", ..." if len(pairs) > 4 else ""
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


def unique(found: StoreSurvey) -> Iterator[CheckResult]:
    """Checks that no two of the store's clusters use the same node name."""
    if shared := found.shared_node_names():
        text = (
            f"the clusters {some(set().union(*shared.values()))} use the same node names "
            f"({some(shared)}), so a job can be judged by another cluster's data"
        )
        yield fault("hosts", text, 'Add "where: {cluster: NAME}" to this source.')


def _by_job(
    found: StoreSurvey, running: Sequence[Job], unmatched_nodes: Collection[str]
) -> dict[str, str]:
    """Pairs a host with a node if it reports a job that runs on only that node."""
    jobs = {
        name: job
        for job in running
        if len(job.nodes) == 1 and short_name(job.nodes[0].name) in unmatched_nodes
        for name in filter(None, (job.id, job.alias))
    }
    pairs = {}
    for raw in found.samples_of():
        if (position := raw.layout.job) is not None:
            pattern = re.compile(raw.layout.job_pattern or ".+")
            for key, time in raw.newest.items():
                named = pattern.search(key[position])
                job = jobs.get(named[named.lastindex or 0]) if named else None
                if job and key[0] and time >= job.start:
                    pairs[short_name(key[0])] = job.nodes[0].name
    return pairs


def _alike(unmatched_hosts: Collection[str], unmatched_nodes: Collection[str]) -> dict[str, str]:
    """Pairs n01 or n1-ib with n1, but never cpu1 with gpu1: a wrong pair could accuse a job."""

    def unpadded(name: str) -> str:
        return re.sub(r"(?<![0-9])0+(?=[0-9])", "", name)

    nodes = {unpadded(node): node for node in unmatched_nodes}
    hosts: dict[str, list[str]] = {}
    for host in unmatched_hosts:
        name = unpadded(host)
        for stem in {
            name,
            re.sub(r"[-_][a-z]+[0-9]?$", "", name),
            re.sub(r"^[a-z]+[-_]", "", name),
        }:
            if stem in nodes:
                hosts.setdefault(nodes[stem], []).append(host)
    return {alike[0]: node for node, alike in hosts.items() if len(alike) == 1}
