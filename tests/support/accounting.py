"""Made-up accounting records. Times are in hours from MONDAY."""

import base64
import gzip
import json
from datetime import UTC, datetime

from tests.support.story import MONDAY

SACCT = "JobID|User|Account|Partition|State|Start|End|AllocTRES|TotalCPU|MaxRSS|NTasks|Timelimit"
SACCT += "|NodeList|AdminComment|JobName"


def epoch(hours):
    return MONDAY + round(3600 * hours)


def grid_engine(job, start=0, end=1, slots=4, cpu=3600, asked="-l h_rt=86400", **fields):
    parts = ["0"] * 45
    parts[:4] = "all.q", "n1", "staff", fields.get("user", "ada")
    parts[4:7] = fields.get("name", "run"), job, fields.get("account", "sge")
    parts[11] = fields.get("failed", 0)
    parts[9:11] = (epoch(each) * fields.get("unit", 1) for each in (start, end))
    parts[31:37] = "NONE", "dept", "smp", slots, fields.get("task", 0), f"{cpu:.6f}"
    parts[39:43] = asked, "0.000000", fields.get("subtask", "NONE"), f"{2**30}.000000"
    return ":".join(map(str, parts)) + "\n"


def sacct(job, start=0, end=1, **columns):
    return sacct_line(SACCT, sacct_record(job, start, end, **columns))


def sacct_record(job, start=0, end=1, **columns):
    start, end = (
        f"{datetime.fromtimestamp(epoch(t), UTC):%Y-%m-%dT%H:%M:%S}" for t in (start, end)
    )
    usual = {
        "JobID": job,
        "User": "ada",
        "Account": "physics",
        "Partition": "main",
        "State": "COMPLETED",
        "Start": start,
        "End": end,
        "AllocTRES": "cpu=4,mem=8G,node=1",
        "TotalCPU": "01:00:00",
        "NodeList": "n1",
        "JobName": "run",
    }
    return usual | columns


def sacct_line(header, record):
    return "|".join(str(record.get(name, "")) for name in header.split("|")) + "\n"


def jobstats(**nodes):
    """An AdminComment with these nodes' figures."""
    return "JS1:" + base64.b64encode(gzip.compress(json.dumps({"nodes": nodes}).encode())).decode()


def load(site, *lines, header=False):
    """Through `alerter import`."""
    path = site.folder / "old.txt"
    path.write_text((SACCT + "\n") * header + "".join(lines))
    return site.run("import", path)


def total(site, *options):
    result = site.run("report", "--json", *options)
    assert result.status == 0, result.err
    return result.json["total"]
