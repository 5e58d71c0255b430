"""A week of job churn through the real cycle and state: does anything keep growing?"""

from bench.cluster import DAY, HOUR, MONDAY, Cluster
from bench.figures import at_most, mebibytes, own_process, progress
from bench.generated import GeneratedListing, GeneratedStore
from bench.site import Site, configure

_STEP = HOUR // 2


def _week(folder, jobs):
    site = Site(configure(folder, more=f"every: {_STEP}s\n"), Cluster(jobs), MONDAY)
    site.cycle.source = GeneratedListing(site.cycle.config.jobs, site.cluster)
    site.cache.reader.store = GeneratedStore(site.cluster)
    days = []
    for _ in range(7):
        for _ in range(DAY // _STEP):
            site.turn(_STEP)
        ((pages,),) = site.state.select("SELECT page_count FROM pragma_page_count WHERE ? NOTNULL")
        days.append((mebibytes("VmRSS"), pages))
    return days


def rows(folder, size):
    jobs = size.jobs // 10
    progress(f"a week of {jobs:,} jobs")
    with own_process() as process:
        memory, pages = zip(*process.submit(_week, folder, jobs).result(), strict=True)
    measure = f"Memory over a week of {jobs:,} jobs' churn, against day 1"
    detail = "MiB by day: " + ", ".join(f"{each:.0f}" for each in memory)
    yield at_most(measure, max(memory) / memory[0], 1.05, detail)
    measure = "The state on day 7 against day 4, with a retention of 2 days"
    detail = "pages by day: " + ", ".join(map(str, pages))
    yield at_most(measure, pages[6] / pages[3], 1.05, detail)
