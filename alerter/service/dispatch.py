"""Carries out a plan: stores it, acts, and sends, recording each outcome as it comes."""

import logging
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from alerter import process
from alerter.channels.message import line_for_job, message
from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.core.memory.events import EventKind
from alerter.core.memory.mail import Cancel, Mail
from alerter.core.memory.posts import Run
from alerter.core.memory.tables import Changes, Memory
from alerter.core.notices import cancel, outbox, runs
from alerter.core.notices.outbox import Receipt
from alerter.core.notices.plan import Plan
from alerter.core.policy import JOB
from alerter.core.units import MINUTE
from alerter.mail.compose import Composer
from alerter.mail.courier import Courier
from alerter.schedulers.source import JobSource
from alerter.service.bugs import unforeseen
from alerter.service.posting import Posting
from alerter.state import notes
from alerter.state.state import Snooze, State

log = logging.getLogger(__name__)
_DEFERRALS_IN_A_ROW = 5  # more than that is the relay asking us to slow down
_LOOKS_AFTER_CANCEL = (0.2, 1, 3)  # seconds before each
# Bytes that an outcome may need, with SQLite's journal: for any outcome, and for each notice in it.
_ROOM, _ROOM_PER_NOTICE = 256 * 1024, 16 * 1024
_LEAST_RUN_TIME = 10  # seconds
_NAP = 0.1  # seconds between two looks at `hurry`, while a mail waits for its turn
_LONGEST_IDLE = 10  # seconds for which a connection is kept unused, as a relay would drop it


class Dispatch:
    """The only code that sends a mail or a post, starts a command, or cancels a job."""

    def __init__(
        self,
        config: Config,
        state: State,
        memory: Memory,
        source: JobSource,
        clock: Callable[[], float],
    ) -> None:
        self.config, self.policy, self.state, self.memory = config, config.policy, state, memory
        self.source, self.clock, self.composer = source, clock, Composer(config)
        if config.templates:
            self.composer.templates.compile_all()  # now, before anybody can edit them
        self.in_flight = False  # something has been begun whose outcome is not yet stored
        self._posting = Posting(config, memory, source, clock, self._commit)
        self._undelivered = state.note(notes.MAIL_PROBLEM)
        self._next_mail = 0.0  # by the monotonic clock: when `per_second` allows another

    def carry_out(
        self, plan: Plan, snoozes: list[Snooze], hurry: Callable[[], bool]
    ) -> dict[str, str]:
        """Stores the plan, cancels, starts commands and mails. Returns what failed.

        `snoozes` are those that the plan knew of. If they have changed, no job is acted on.
        """
        unasked = dict.fromkeys(order.notice.job.key for order in plan.cancel)  # `_ask` stores them
        self._commit(replace(plan.changes, cancels=plan.changes.cancels | unasked))
        failures: dict[str, str] = {}
        told = self._cancel(plan.cancel, snoozes, failures)
        told += self._run_all(plan.run, snoozes, failures, hurry)
        return failures | self._deliver(plan.send + told, hurry)

    def notify(self, hurry: Callable[[], bool]) -> dict[str, str]:
        """Sends the posts that are due. Returns what failed."""
        with self._flight():
            self._posting.send_due(hurry)
        return self._posting.failures()

    def post(self, changes: Changes, hurry: Callable[[], bool]) -> dict[str, str]:
        """Stores these changes, and sends their mails. Returns what failed."""
        self._commit(changes)
        return self._deliver(changes.mails(), hurry)

    def _commit(self, changes: Changes) -> None:
        self.memory.apply(changes)
        self.state.remember(changes)
        for event in changes.events:
            if event.what not in (EventKind.MAILED, EventKind.REFUSED, EventKind.RECOVERED):
                about = " ".join(filter(None, (event.rule, event.detail)))
                log.info("job %s: %s (%s)", event.job.partition("@")[0], event.what, about)
        self.state.commit()

    def _cancel(
        self, orders: list[Cancel], snoozes: list[Snooze], failures: dict[str, str]
    ) -> list[Mail]:
        """Cancels these jobs, and returns the mails that tell of it."""
        changes = Changes()
        errors: dict[str, str] = {}
        asked = [order for order in orders if self._ask(order, snoozes, errors)]
        gone: list[Cancel] = []
        for pause in _LOOKS_AFTER_CANCEL:
            if len(gone) < len(asked):
                time.sleep(pause)
                try:
                    running = self._running([order.notice.job for order in asked])
                except Failure:
                    break  # a later cycle finds out
                gone = [order for order in asked if order.notice.job.key not in running]
        for order in orders:
            # A scheduler can give up on its answer and end the job all the same.
            if (why := errors.get(order.notice.job.key)) and order not in gone:
                failures["cancel"] = f"job {order.notice.job.label} could not be cancelled: {why}"
                cancel.fail(order, why, self.policy, changes, self.clock())
        cancel.confirm(gone, self.policy, changes, self.clock())
        self._commit(changes)
        return changes.mails()

    def _run_all(
        self,
        planned: list[Run],
        snoozes: list[Snooze],
        failures: dict[str, str],
        hurry: Callable[[], bool],
    ) -> list[Mail]:
        """Starts these commands in turn, and returns the mails that tell of their failures.

        After a third of a cycle the rest are left to the next, which reviews their jobs again.
        """
        mails, end = [], time.monotonic() + max(self.config.every / 3, _LEAST_RUN_TIME)
        for run in planned:
            if hurry() or time.monotonic() > end:
                break
            try:
                objections = [self._objection(it.job, snoozes) for it in run.about.notices]
            except Failure as failure:
                failures["run"] = f"a command waits, as its job cannot be read again: {failure}"
                break
            if not any(objections):
                with self._flight():
                    mails += self._run(run, failures)
        return mails

    def _run(self, run: Run, failures: dict[str, str]) -> list[Mail]:
        with tempfile.TemporaryFile() as notice:
            notice.write(message(run.id, run.about, self.config).as_json())
            notice.seek(0)
            self.state.require_room(_ROOM + _ROOM_PER_NOTICE)
            self._commit(runs.start(run, self.memory, self.clock()))
            changes, why = Changes(), ""
            try:
                deque(process.output(run.command, self.config.run_timeout, stdin=notice), maxlen=0)
            except Failure as failure:
                why = failures["run"] = str(failure)
        runs.finish(self.memory.runs[run.id], why, self.policy, changes, self.clock())
        self._commit(changes)
        return changes.mails()

    def _objection(self, job: Job, snoozes: list[Snooze]) -> str:
        """Reads the job again, and says why it must be left alone. Raises Failure."""
        objection = cancel.objection(job, self._running([job]).get(job.key))
        if self.state.snoozes(self.clock()) != snoozes:
            objection = "an admin has just changed the snoozes"
        if objection:
            log.info("job %s is left alone: %s", job.label, objection)
        return objection

    def _tell_job_of_cancel(self, order: Cancel) -> None:
        """Writes the last line that the job's output can get. A failure holds up nothing."""
        now, changes = self.clock(), Changes()
        line = line_for_job(order.notice, now, self.config.timezone, cancelling=True)
        try:
            self.source.notify(order.notice.job, line)
        except Failure as failure:
            changes.record(order.notice, EventKind.NOTIFY_FAILED, now, f"{JOB}: {failure}")
        else:
            changes.record(order.notice, EventKind.NOTIFIED, now, JOB)
        self._commit(changes)

    def _ask(self, order: Cancel, snoozes: list[Snooze], errors: dict[str, str]) -> bool:
        job = order.notice.job
        try:
            if self._objection(job, snoozes):
                return False
        except Failure as failure:
            errors[job.key] = str(failure)
            return False
        with self._flight():
            if JOB in order.notify:
                self._tell_job_of_cancel(order)
            self._commit_cancel(order)
            try:
                self.source.cancel(job)
            except Failure as failure:
                errors[job.key] = str(failure)
        return True

    def _commit_cancel(self, order: Cancel) -> None:
        """Stores a cancel at the last moment, since from then on the job's end counts as ours."""
        self.state.require_room(_ROOM + _ROOM_PER_NOTICE)  # or its owner could not be told
        try:
            self._commit(Changes(cancels={order.notice.job.key: order}))
        except Failure:
            withdrawn = Changes(cancels={order.notice.job.key: None})
            self.memory.apply(withdrawn)
            self.state.remember(withdrawn)
            raise

    @contextmanager
    def _flight(self) -> Iterator[None]:
        self.in_flight = True
        try:
            yield
        finally:
            self.in_flight = False

    def _running(self, jobs: list[Job]) -> dict[str, Job]:
        return {job.key: job for job in self.source.reread(jobs, self.clock()) if job.end is None}

    def _deliver(self, mails: list[Mail], hurry: Callable[[], bool]) -> dict[str, str]:
        problem = ""
        if mails:
            courier = Courier(self.config, self.composer)
            try:
                problem = self._send(courier, mails, hurry)
            finally:
                courier.outlet.close()
        # The last cause stands while a mail waits out its back-off, also in the next process.
        failed = any(mail.tries for mail in self.memory.outbox.values())
        problem = (problem or self._undelivered) if failed else ""
        if problem != self._undelivered:
            self._undelivered = problem
            self.state.set_note(notes.MAIL_PROBLEM, problem)
        return {"mail": f"mail is waiting: {problem}"} if problem else {}

    def _send(self, courier: Courier, mails: list[Mail], hurry: Callable[[], bool]) -> str:
        ordered = sorted(mails, key=lambda mail: (mail.tries, mail.created))
        queue = deque(mail.id for mail in ordered)
        problem, deferrals = "", 0
        while queue and not courier.failure and deferrals < _DEFERRALS_IN_A_ROW:
            if not self._await_turn(courier, hurry):
                break
            with self._flight():
                receipt, sequels = self._try(courier, self.memory.outbox[queue.popleft()])
            queue += [key for key in sequels if key not in queue]
            deferrals = deferrals + 1 if receipt.deferred and not receipt.accepted else 0
            problem = next(iter(receipt.deferred.values()), problem)
        return problem

    def _await_turn(self, courier: Courier, hurry: Callable[[], bool]) -> bool:
        """Waits until `per_second` allows another mail. False leaves it to a later cycle."""
        left = self._next_mail - time.monotonic()
        if left > max(self.config.every, MINUTE):
            return False
        if left > _LONGEST_IDLE:
            courier.outlet.close()
        while left > 0 and not hurry():
            time.sleep(min(left, _NAP))
            left -= _NAP
        return not hurry()

    def _try(self, courier: Courier, mail: Mail) -> tuple[Receipt, list[str]]:
        """Tries one mail. Returns its receipt, and the ids of the alerts that it gave rise to."""
        # A mail whose outcome cannot be stored would be sent again by each new process.
        self.state.require_room(_ROOM + _ROOM_PER_NOTICE * len(mail.notices))
        mail = outbox.attempt(mail, self.clock())
        self._commit(Changes(outbox={mail.id: mail}))
        copied = outbox.already_copied(mail, self.policy, self.memory, self.clock())
        offered, began = courier.offered, time.monotonic()
        try:
            receipt = courier.deliver(mail, self.clock(), copied)
        except Exception as error:  # one mail must not hold up the others
            receipt = Receipt(deferred={mail.id: unforeseen(error)})
        if courier.offered > offered and courier.outlet.relayed:
            self._next_mail = began + courier.spacing
        if receipt.accepted:
            jobs = " ".join(dict.fromkeys(notice.job.label for notice in mail.notices))
            log.info("mailed %s: %s %s", ", ".join(receipt.accepted), mail.kind, jobs[:200])
        for who, why in receipt.refused.items():
            log.warning("no mail for %s: %s", who, why)
        changes = outbox.settle(mail, receipt, self.policy, self.memory, self.clock())
        self._commit(changes)
        return receipt, [key for key in changes.outbox if key != mail.id]
