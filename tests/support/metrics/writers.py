"""What the collectors that write to InfluxDB would say of a simulated node, as line protocol.

Each also writes the neighbouring series that a preset must not count.
"""

from tests.support import scene
from tests.support.scene import CARD_MEM, GIB, NODE_CPUS, NODE_MEM

MIB = 2**20


def fill(database, writer, start, interval, nodes=scene.NODES):
    moments = scene.moments(start, interval, nodes)
    database.write(f"{line} {time}" for node, time, age in moments for line in writer(node, age))


def telegraf_node(node, age):
    host, idle = f"host={node.name}.example.edu", 100 - 100 * node.cores / NODE_CPUS
    yield f"cpu,{host},cpu=cpu-total usage_idle={idle},usage_user={100 - idle}"
    yield f"cpu,{host},cpu=cpu7 usage_idle=100,usage_user=0"
    yield f"mem,{host} used={node.mem}i,total={NODE_MEM}i"


def telegraf_nvidia(node, age):
    yield from telegraf_node(node, age)
    for _, card in node.cards:
        yield (
            f"nvidia_smi,host={node.name},index={card.index},pstate=P{age // 60 % 2} "
            f"utilization_gpu={card.util}i,utilization_memory=1i,power_draw={card.watts},"
            f"memory_used={card.mem // MIB}i,memory_total={CARD_MEM // MIB}i"
        )


def telegraf_amd(node, age):
    yield from telegraf_node(node, age)
    for _, card in node.cards:
        yield (
            f"amd_rocm_smi,host={node.name},gpu_id=0x740f,name=card{card.index} "
            f"utilization_gpu={card.util}i,power_draw={card.watts},"
            f"memory_used={card.mem}i,memory_total={CARD_MEM}i"
        )


def telegraf_cgroup_v1(node, age):
    yield from telegraf_nvidia(node, age)
    for use in node.uses:
        for step in "", "/step_0":
            series = f"cgroup,host={node.name},path=/sys/fs/cgroup/%s/slurm/uid_7/job_{use.job}"
            yield f"{series % 'cpuacct'}{step} cpuacct.usage={use.cores * age * 1e9:.0f}i"
            yield (
                f"{series % 'memory'}{step} "
                f"memory.stat.total_rss={use.mem - GIB}i,memory.stat.total_shmem={GIB}i,"
                f"memory.usage_in_bytes={use.mem + GIB}i"
            )


def telegraf_cgroup_v2(node, age, folder="job_{0.job}"):
    yield from telegraf_nvidia(node, age)
    for use in node.uses:
        path = f"/sys/fs/cgroup/system.slice/slurmstepd.scope/{folder.format(use)}"
        for step in "", "/step_0":
            yield (
                f"cgroup,host={node.name},path={path}{step} "
                f"cpu.stat.usage_usec={use.cores * age * 1e6:.0f}i,"
                f"memory.stat.anon={use.mem - GIB}i,memory.stat.shmem={GIB}i,"
                f"memory.current={use.mem + GIB}i"
            )


def telegraf_sluid(node, age):
    return telegraf_cgroup_v2(node, age, "{0.sluid}")


def _tasks(node, extern, batch):
    """Each task's tags, its CPU use in percent of a core, and its memory in KiB."""
    for use in node.uses:
        tags = f"host={node.name},job={use.job}"
        yield f"{tags},step={extern},task=0", 0, 0
        yield f"{tags},step={batch},task=0", 0, 2000
        for task in 0, 1:
            yield f"{tags},step=0,task={task}", 50 * use.cores, use.mem // 2048


def slurm_profile(node, age, steps=(-4, -5)):
    for tags, cpu, mem in _tasks(node, *steps):
        yield f"CPUUtilization,{tags} value={cpu}"
        yield f"RSS,{tags} value={mem}"
        yield f"GPUUtilization,{tags} value=0"


def slurm_profile_unsigned(node, age):
    return slurm_profile(node, age, (4294967292, 4294967291))


def slurm_profile_grouped(node, age):
    for tags, cpu, mem in _tasks(node, "extern", "batch"):
        yield f"task,cluster=lab,{tags},user=ada CPUUtilization={cpu},RSS={mem},GPUUtilization=0"


def slurmutil(node, age):
    for use in node.uses:
        fields = (
            f"cpu_user_util={0.75 * use.cores},cpu_system_util={0.25 * use.cores},"
            f"mem_rss_K={use.mem // 1024}i,mem_vms_K={use.mem}i"
        )
        yield f"cpu_jid_mon,hostname={node.name},jid={use.job} {fields}"


def clustercockpit(node, age):
    host = f"cluster=demo,hostname={node.name}"
    yield f"cpu_used,{host},type=node value={100 * node.cores}"
    yield f"cpu_used,{host},type=hwthread,type-id=7 value=0"
    yield f"mem_used,{host},type=node value={node.mem // 1024}"
    yield f"mem_used,{host},type=memoryDomain,type-id=0 value={node.mem // 2048}"
    for _, card in node.cards:
        tags = f"{host},type=accelerator,type-id={card.index}"
        yield f"nv_util,{tags} value={card.util}"
        yield f"nv_fb_mem_used,{tags} value={card.mem // MIB}"
        yield f"nv_power_usage,{tags} value={card.watts}"


def jobmetrics(node, age):
    for use in node.uses:
        tags = f"cluster=demo,node={node.name},job=job_{use.job},plugin=slurmd"
        for mode, share in ("user", 50), ("system", 25), ("nice", 25):
            yield f"cpu-{mode},{tags} value={share * use.cores}"
        yield f"cpu-idle,{tags} value={100 * (use.cpus - use.cores)}"
        yield f"memory-pss,{tags} value={use.mem}"
        yield f"memory-rss,{tags} value={use.mem + GIB}"
    total = sum(card.util for _, card in node.cards)
    yield f"utilization_gpu,cluster=demo,node={node.name},job=none,plugin=cuda value={total}"
