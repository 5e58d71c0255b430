"""A smaller request in a job's own style. All that the need does not name stays as the job has it.

Slurm ties one resource to another: memory to CPUs or GPUs, CPUs to tasks or GPUs, and all of them
to --exclusive. So a change of one resource states again those that would shrink with it.
"""

import math

from alerter.core.job import Job
from alerter.core.memory.diagnosis import Need
from alerter.core.units import MIB
from alerter.schedulers.commands import Edit
from alerter.schedulers.slurm.edits.changes import Changes
from alerter.schedulers.slurm.submission import Gres, Submission, gres_in


class _NoSafeEditError(Exception):
    """The record does not tell enough, or no smaller request is safe in this style."""


def smaller_request(job: Job, need: Need) -> Edit | None:
    """The edit that gives the job what it needs, or None where none is known to be safe."""
    asked = Submission.of(job.submitted)
    if asked is None or need == Need() or any(node.guessed for node in job.nodes):
        return None
    try:
        return _Request(job, asked, need).edit()
    except _NoSafeEditError:
        return None


def _require(condition: object) -> None:
    if not condition:
        raise _NoSafeEditError


def _size(mebibytes: int) -> str:
    return f"{mebibytes}M" if mebibytes % 1024 else f"{mebibytes // 1024}G"


def _counted(model: str, count: object) -> str:
    return f"{model}:{count}" if model else str(count)


class _Request:
    """One job's next request, while it is worked out."""

    def __init__(self, job: Job, asked: Submission, need: Need) -> None:
        self.job, self.asked, self.need, self.changes = job, asked, need, Changes()
        self.nodes = job.nodes[:1] if need.nodes else job.nodes  # those that it keeps
        self.first = first = job.nodes[0]
        self.tasks = job.tasks
        self.gpus = len(first.gpus)  # on each node, in the next request
        self.gpu_options = {
            option: gpus
            for option, text in (
                ("--gpus-per-node", asked.tres_per_node),
                ("--gpus", asked.tres_per_job),
                ("--gpus-per-task", asked.tres_per_task),
                ("--gpus-per-socket", asked.tres_per_socket),
            )
            if (gpus := [it for it in gres_in(text) if it.name == "gpu"])
        }
        # With --threads-per-core a job holds every thread of its cores, but asks only for some.
        threads = max(round(first.cpus / first.cores), 1)
        self.threads = min(threads, asked.threads_per_core or threads)
        self.cpus = max(first.cpus * self.threads // threads, 1)
        asked_cpus = job.tasks * asked.cpus_per_task
        held_cpus = job.cpus * self.threads // threads
        self.extra_cpus = 0 < asked_cpus <= held_cpus - self.threads * len(job.nodes)
        whole = all(node.cpus >= node.host_cpus > 0 for node in job.nodes)
        self.exclusive = asked.exclusive or (whole and (asked.exclusive_hidden or self.extra_cpus))

    def edit(self) -> Edit:
        """Each step may depend on what the earlier ones have changed."""
        need = self.need
        if need.nodes:
            self._one_node()
        elif self.exclusive and (need.gpus or need.cores):
            self.changes.drop("--exclusive", certain=self.asked.exclusive)
        self._gpus()
        self._cpus()
        self._memory()
        return self.changes.edit(component="+" in self.job.label)

    def _one_node(self) -> None:
        job, asked = self.job, self.asked
        _require(len(job.nodes) > 1 and job.tasks and not asked.counts_nodes_by_feature)
        _require(asked.cpus_per_task or asked.cpus_per_gpu)
        self.tasks = asked.tasks_per_node or math.ceil(job.tasks / len(job.nodes))
        if asked.cpus_per_task and not self.extra_cpus:
            most = asked.tasks_per_node or job.tasks - len(job.nodes) + 1
            self.tasks = max(min(self.cpus // asked.cpus_per_task, most), 1)
        self.changes.set("--nodes", 1)
        self.changes.set("--ntasks", self.tasks)
        if asked.nodelist:
            self.changes.set("--nodelist", self.first.name)
            self.changes.drop("--nodefile")
        self._untie_tasks_from_gpus()

    def _untie_tasks_from_gpus(self) -> None:
        """With --ntasks-per-gpu, fewer GPUs would mean fewer tasks, and so fewer CPUs."""
        job, asked = self.job, self.asked
        possible = (
            not (asked.tasks_per_gpu_listed or asked.tasks_per_node)
            and not self.gpu_options.keys() & {"--gpus-per-task", "--gpus-per-socket"}
            and job.tasks >= job.gpus > 0
            and job.tasks % job.gpus == 0
        )
        if asked.tasks_per_gpu or possible:
            self.changes.drop("--ntasks-per-gpu", certain=bool(asked.tasks_per_gpu))
            self.changes.set("--ntasks", self.tasks)
            self.changes.set("--nodes", len(self.nodes))

    def _gpus(self) -> None:
        need, options, held = self.need, self.gpu_options, len(self.first.gpus)
        if need.gpus:
            self.gpus, odd = divmod(need.gpus, len(self.nodes))
            _require(not odd and need.gpus < self.job.gpus and self.gpus <= held)
            self._untie_tasks_from_gpus()
        elif not held or not (need.nodes or "--exclusive" in self.changes):
            return
        _require(all(gpu.kind != "share" for gpu in self.first.gpus))
        # The GPUs of --exclusive come unasked, but a record that is not full may hide a request.
        _require(options or self.asked.cpus_per_task)
        requests = [it for gpus in options.values() for it in gpus]
        _require(all(it.amount.isdigit() for it in requests))
        only = next(iter(options)) if len(options) == 1 else ""
        if only == "--gpus-per-node" and sum(int(it.amount) for it in requests) == self.gpus:
            return
        # Of several models, nothing here tells which have worked.
        _require(len({it.model for it in requests}) <= 1)
        if not (len(requests) == 1 and self._gpus_in_own_style(only, requests[0])):
            self._gpus_as_gres(requests[0].model if requests else "")

    def _gpus_in_own_style(self, option: str, old: Gres) -> bool:
        """Changes the number of an option other than --gres, if some number fits."""
        nodes, total = len(self.nodes), self.gpus * len(self.nodes)
        if option == "--gpus" and (nodes == 1 or self.gpus == 1):
            count = total
            if nodes > 1:
                self.changes.set("--nodes", nodes)
        elif option == "--gpus-per-task" and self.tasks and total % self.tasks == 0:
            count = total // self.tasks
        elif option == "--gpus-per-socket" and old.amount == str(len(self.first.gpus)):
            count = self.gpus
        else:
            # Tasks that each had GPUs of their own might now all choose the same one.
            _require(option != "--gpus-per-task" or self.gpus == 1)
            return False
        if str(count) != old.amount:
            flag = f"{option}={_counted(old.model, old.amount)}"
            if "--ntasks-per-gpu" in self.changes:  # Slurm may have worked the old number out
                self.changes.set(option, _counted(old.model, count))
            else:
                self.changes.replace([flag], option, _counted(old.model, count))
        return True

    def _gpus_as_gres(self, model: str) -> None:
        per_node, options = gres_in(self.asked.tres_per_node), self.gpu_options
        others = [it for it in per_node if it.name != "gpu"]
        value = ",".join(map(str, [Gres("gpu", model, str(self.gpus)), *others]))
        if len(per_node) == 1 and not others:
            old = per_node[0]
            flags = [f"--gres={old}", f"--gpus-per-node={_counted(old.model, old.amount)}"]
            self.changes.replace(flags, "--gres", value)
        else:
            self.changes.set("--gres", value)
        for option in options:
            self.changes.drop(option, certain=option != "--gpus-per-node")
        if options.keys() != {"--gpus-per-node"} and (len(self.nodes) > 1 or self.tasks > 1):
            self.changes.set("--nodes", len(self.nodes))  # --gres counts for each node

    def _gpus_change(self) -> bool:
        return any(len(node.gpus) != self.gpus for node in self.nodes)

    def _cpus(self) -> None:
        asked, cores = self.asked, self.need.cores
        came_unasked = "--exclusive" in self.changes and (
            self.extra_cpus or not asked.cpus_per_task
        )
        if cores:
            _require(len(self.nodes) == 1)
            self._set_cpus(cores * self.threads, fewer=True)
        elif came_unasked or (asked.cpus_per_gpu and self._gpus_change()):
            self._set_cpus(self.cpus, fewer=False)
        if "--exclusive" in self.changes and self.tasks > 1:
            self.changes.set("--nodes", len(self.nodes))  # or its tasks could be scattered

    def _set_cpus(self, cpus: int, fewer: bool) -> None:
        """Asks for that many CPUs on each node."""
        asked, changes = self.asked, self.changes
        _require(len({node.cpus for node in self.nodes}) == 1)
        tasks, odd = divmod(self.tasks, len(self.nodes))
        # Fewer tasks would change what the program does, unless only one of them works.
        if fewer and self.need.cores == 1 and tasks != 1:
            tasks = self.tasks = 1
            changes.set("--ntasks", 1)
            if asked.tasks_per_node or not asked.cpus_per_task:
                changes.drop("--ntasks-per-node", certain=bool(asked.tasks_per_node))
        _require(tasks and not odd)
        if asked.cpus_per_gpu and self.gpus and cpus % self.gpus == 0 and cpus >= tasks:
            _require(not fewer or cpus < self.cpus)
            changes.set("--cpus-per-gpu", cpus // self.gpus)
            return
        each = math.ceil(cpus / tasks)
        _require(each * tasks < self.cpus if fewer else each * tasks == self.cpus)
        # A job that holds a node only by --exclusive may have asked for just what it needs.
        if each != asked.cpus_per_task or not ("--exclusive" in changes or "--ntasks" in changes):
            changes.set("--cpus-per-task", each)
        if self.gpus and not asked.cpus_per_task:
            changes.drop("--cpus-per-gpu")
        unknown = not (asked.cpus_per_task or asked.cpus_per_gpu)
        if fewer and (unknown or (self.extra_cpus and not self.exclusive)):
            changes.drop("--mincpus", "--exclusive")

    def _memory(self) -> None:
        asked, first = self.asked, self.first
        if self.need.mem:
            self._less_memory(math.ceil(self.need.mem / MIB))
            return
        # Where Slurm does not hand out memory, it can still enforce what the job asked for.
        held = math.ceil(max(node.mem for node in self.nodes) / MIB) or max(
            asked.memory_per_cpu * first.cpus, asked.memory_per_gpu * len(first.gpus)
        )
        if asked.memory_per_gpu:
            shrinks = self._gpus_change()
        elif asked.memory_per_cpu:
            shrinks = bool(self.need.cores)
        else:
            # A full record with no memory in it stands for all of the node's, which stays.
            full = asked.memory_per_node or asked.cpus_per_task or asked.cpus_per_gpu
            shrinks = bool(self.need.cores) and not full
        if held and shrinks:
            self._set_memory(held)

    def _less_memory(self, needed: int) -> None:
        asked, nodes = self.asked, self.nodes
        held = int(min(node.mem for node in nodes) // MIB)
        _require(needed < held)
        if asked.memory_per_cpu:
            # Slurm multiplies by the CPUs, but not always by those that the job holds.
            cpus = max(min(held // asked.memory_per_cpu, *(node.cpus for node in nodes)), 1)
            each = math.ceil(needed / cpus)
            _require(each < asked.memory_per_cpu)
            self.changes.set("--mem-per-cpu", _size(each))
            return
        if len(nodes) > 1 and not asked.memory_per_gpu:
            # Otherwise Slurm may put more of its tasks on one node next time.
            whole = all(node.cpus >= node.host_cpus > 0 for node in nodes)
            _require(whole or asked.tasks_per_node or self.tasks == len(nodes))
        self._set_memory(needed)

    def _set_memory(self, mebibytes: int) -> None:
        """Asks for that much on each node."""
        asked, changes = self.asked, self.changes
        gpus = self.gpus if self.need.gpus else min(len(node.gpus) for node in self.nodes)
        if asked.memory_per_gpu and gpus and (self.need.mem or mebibytes % gpus == 0):
            changes.set("--mem-per-gpu", _size(math.ceil(mebibytes / gpus)))
            return
        changes.set("--mem", _size(mebibytes))
        if asked.memory_per_cpu or asked.memory_per_gpu:
            changes.drop("--mem-per-cpu" if asked.memory_per_cpu else "--mem-per-gpu")
        elif not asked.memory_per_node:
            changes.drop("--mem-per-cpu", *(["--mem-per-gpu"] if gpus else []))
