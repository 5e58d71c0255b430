"""What Prometheus's exporters would say of a simulated node: names, labels and values.

Each also gives the neighbouring series that a preset must not count.
"""

from tests.support import scene
from tests.support.scene import CARD_MEM, GIB, NODE_CPUS, NODE_MEM

MIB = 2**20


def fill(cluster, exporter, start, interval, nodes=scene.NODES):
    series = {}
    for node, time, age in scene.moments(start, interval, nodes):
        for name, labels, value in exporter(node, age):
            key = name, *labels.items()
            series.setdefault(key, (name, labels, []))[2].append((time + 0.25, value))
    cluster.write(series.values())


def node_exporter(node, age):
    target, busy = {"instance": f"{node.name}.example.edu:9100"}, node.cores / NODE_CPUS
    for cpu in range(NODE_CPUS):
        for mode, share in ("user", busy / 2), ("nice", busy / 2), ("idle", 1 - busy):
            yield "node_cpu_seconds_total", target | {"cpu": cpu, "mode": mode}, 5000 + share * age
    yield "node_memory_AnonPages_bytes", target, node.mem - GIB / 2
    yield "node_memory_Shmem_bytes", target, GIB / 2
    yield "node_memory_MemTotal_bytes", target, NODE_MEM


def _uuid(node, card):
    return f"GPU-{node.name}-{card.index}"


def _cgroups(node, age, labels_of, shmem=0):
    for use in node.uses:
        for step in "", "0":
            labels = {"instance": f"{node.name}:9306", "job": "cgroups", **labels_of(use, step)}
            yield "cgroup_cpu_total_seconds", labels, use.cores * age
            yield "cgroup_memory_rss_bytes", labels, use.mem - shmem
            yield "cgroup_memory_used_bytes", labels, use.mem + GIB
            if shmem:
                yield "cgroup_memory_shmem_bytes", labels, shmem


def _nvidia(node, card, labels):
    uuid = _uuid(node, card) if card.slice is None else f"MIG-{node.name}-{card.slice}"
    labels = labels | {"instance": f"{node.name}:9445", "minor_number": card.index, "uuid": uuid}
    if card.slice is None:
        yield "nvidia_gpu_duty_cycle", labels, card.util
    else:
        yield "nvidia_gpu_graphics_util_percent", labels, card.util / 100
    yield "nvidia_gpu_sm_util_percent", labels, card.sm_active / 100
    yield "nvidia_gpu_memory_used_bytes", labels, card.mem
    yield "nvidia_gpu_memory_total_bytes", labels, CARD_MEM
    yield "nvidia_gpu_power_usage_milliwatts", labels, card.watts * 1000


def jobstats(node, age, cgroup="{0.job}"):
    yield from _cgroups(node, age, lambda u, step: {"jobid": cgroup.format(u), "step": step}, GIB)
    for use, card in node.cards:
        instance = "" if card.slice is None else card.slice
        yield from _nvidia(node, card, {"jobid": use.job, "GPU_I_ID": instance, "userid": 7})


def jobstats_sluid(node, age):
    return jobstats(node, age, "{0.sluid}")


def jobstats_old(node, age):
    """Before v0.2.1, when the job's id was the value of a metric."""
    yield from _cgroups(node, age, lambda use, step: {"jobid": use.job, "step": step})
    for use, card in node.cards:
        series = list(_nvidia(node, card, {}))
        yield from series
        yield "nvidia_gpu_jobId", series[0][1], use.job


def jobstats_no_prolog(node, age):
    """With the cgroup exporter that Princeton's was forked from."""

    def path(use, step):
        return {"cgroup": f"/slurm/uid_7/job_{use.job}" + f"/step_{step}" * bool(step)}

    yield from _cgroups(node, age, path)
    for _, card in node.cards:
        yield from _nvidia(node, card, {})


def dcgm(node, age, host_label="Hostname", job_label=""):
    for use, card in node.cards:
        labels = {
            host_label: node.name,
            "instance": f"10.0.0.{node.name[1:]}:9400",
            "gpu": card.index,
            "UUID": _uuid(node, card),
            "GPU_I_ID": "" if card.slice is None else card.slice,
        } | ({job_label: use.job} if job_label else {})
        yield "DCGM_FI_DEV_GPU_UTIL", labels, card.util if card.slice is None else 0
        yield "DCGM_FI_PROF_GR_ENGINE_ACTIVE", labels, card.util / 100
        yield "DCGM_FI_PROF_SM_ACTIVE", labels, card.sm_active / 100
        yield "DCGM_FI_DEV_FB_USED", labels, card.mem / MIB
        yield "DCGM_FI_DEV_FB_FREE", labels, (CARD_MEM - card.mem) / MIB
        yield "DCGM_FI_DEV_POWER_USAGE", labels, card.watts


def dcgm_hpc_job(node, age):
    return dcgm(node, age, "hostname", "hpc_job")


def ceems(node, age):
    yield from dcgm(node, age)
    for use in node.uses:
        labels = {"hostname": node.name, "manager": "slurm", "uuid": use.job}
        yield "ceems_compute_unit_cpu_user_seconds_total", labels, 0.75 * use.cores * age
        yield "ceems_compute_unit_cpu_system_seconds_total", labels, 0.25 * use.cores * age
        yield "ceems_compute_unit_memory_rss_bytes", labels, use.mem
        yield "ceems_compute_unit_memory_used_bytes", labels, use.mem + GIB
        for card in use.cards:
            claim = {
                "gpuuuid": _uuid(node, card),
                "gpuiid": "" if card.slice is None else card.slice,
            }
            yield "ceems_compute_unit_gpu_index_flag", labels | claim, 1


def ceems_relabelled(node, age):
    """Scraped as CEEMS's manual says, and with its label `hostname` turned off."""
    renamed = {"UUID": "gpuuuid", "GPU_I_ID": "gpuiid", "hostname": "instance"}
    for name, labels, value in ceems(node, age):
        yield name, {renamed.get(key, key): text for key, text in labels.items()}, value


def dcgm_remote(node, age):
    """Started with `-r localhost:5555`, so only the scrape's target tells the node."""
    for name, labels, value in dcgm(node, age):
        yield name, labels | {"Hostname": "localhost", "instance": f"{node.name}:9400"}, value


def slurm_job_exporter(node, age):
    for use in node.uses:
        labels = {"instance": f"{node.name}:9798", "slurmjobid": use.job, "user": "ada"}
        for core in range(use.cpus):
            used = 1e9 * age * use.cores / use.cpus
            yield "slurm_job_core_usage_total", labels | {"core": core}, used
        yield "slurm_job_memory_rss", labels, use.mem
        yield "slurm_job_memory_usage", labels, use.mem + GIB
        for card in use.cards:
            own = labels | {"gpu": card.index if card.slice is None else f"MIG-{card.slice}"}
            yield "slurm_job_utilization_gpu", own, card.util
            yield "slurm_job_utilization_gpu_memory", own, 3
            yield "slurm_job_memory_usage_gpu", own, card.mem
            yield "slurm_job_memory_total_gpu", own, CARD_MEM
            yield "slurm_job_power_gpu", own, card.watts * 1000


def amd(node, age, prefix="", labelled=False, whole="NA"):
    """A card's `slice` is its partition. `whole` is the partition label of a card without any."""
    for use, card in node.cards:
        labels = {
            "hostname": node.name,
            "instance": f"10.0.0.{node.name[1:]}:5000",
            "gpu_id": card.index,
            "gpu_partition_id": whole if card.slice is None else card.slice,
            "job_id": use.job if labelled else "",
        }
        yield f"{prefix}gpu_gfx_activity", labels, 0 if card.slice else card.util
        yield f"{prefix}gpu_power_usage", labels, 0 if card.slice else card.watts
        yield f"{prefix}gpu_used_vram", labels, card.mem / MIB
        yield f"{prefix}gpu_total_vram", labels, CARD_MEM / MIB


def amd_job_id(node, age):
    return amd(node, age, "amd_", labelled=True, whole="0")


def nvidia_gpu_exporter(node, age):
    for _, card in node.cards:
        labels = {"instance": f"{node.name}:9835", "uuid": _uuid(node, card)}
        yield "nvidia_smi_gpu_info", labels | {"index": card.index, "name": "A100"}, 1
        yield "nvidia_smi_utilization_gpu_ratio", labels, card.util / 100
        yield "nvidia_smi_utilization_memory_ratio", labels, 0.03
        yield "nvidia_smi_memory_used_bytes", labels, card.mem
        yield "nvidia_smi_memory_total_bytes", labels, CARD_MEM
        yield "nvidia_smi_power_draw_watts", labels, card.watts
