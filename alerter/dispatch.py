"""Carries out a plan: stores it, cancels, and sends, recording each outcome as it comes."""

import logging
import time
from collections.abc import Callable

from alerter.config.site import Config
from alerter.core import cancel, outbox
from alerter.core.decide import Plan
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.core.memory import Cancel, Changes, Mail, Memory
from alerter.jobs import JobSource
from alerter.mail.compose import Composer
from alerter.mail.courier import Courier
from alerter.store.state import Snooze, State

log = logging.getLogger(__name__)
_DEFERRALS_IN_A_ROW = 5  # more than that is the relay asking us to slow down
_LOOKS_AFTER_CANCEL = (0.2, 1, 3)  # seconds before each


class Dispatch:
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
        self._undelivered = ""

    def carry_out(
        self, plan: Plan, snoozes: list[Snooze], hurry: Callable[[], bool]
    ) -> dict[str, str]:
        """Returns what failed. `snoozes` are those that the plan knew of."""
        self._commit(plan.changes)
        failures: dict[str, str] = {}
        words = self._cancel(plan.cancel, snoozes, failures)
        return failures | self._deliver(plan.send + words, hurry)

    def _commit(self, changes: Changes) -> None:
        self.memory.apply(changes)
        self.state.remember(changes)
        self.state.commit()
        for event in changes.events:
            if event.what not in ("mailed", "refused", "recovered"):
                about = " ".join(filter(None, (event.rule, event.detail)))
                log.info("job %s: %s (%s)", event.job.partition("@")[0], event.what, about)

    def _cancel(
        self, orders: list[Cancel], snoozes: list[Snooze], failures: dict[str, str]
    ) -> list[Mail]:
        """Returns the mails that tell of it."""
        changes = Changes()
        asked = [order for order in orders if self._ask(order, snoozes, changes, failures)]
        gone: list[Cancel] = []
        for pause in _LOOKS_AFTER_CANCEL:
            if len(gone) < len(asked):
                time.sleep(pause)
                try:
                    running = self._running()
                except Failure:
                    break  # a later cycle finds out
                gone = [order for order in asked if order.notice.job.key not in running]
        cancel.confirm(gone, self.policy, changes, self.clock())
        self._commit(changes)
        return [mail for mail in changes.outbox.values() if mail]

    def _ask(
        self, order: Cancel, snoozes: list[Snooze], changes: Changes, failures: dict[str, str]
    ) -> bool:
        job = order.notice.job
        try:
            objection = cancel.objection(job, self._running().get(job.key))
            if self.state.snoozes(self.clock()) != snoozes:
                objection = "an admin has just changed the snoozes"
            if objection:
                log.info("job %s is not cancelled: %s", job.label, objection)
                self._commit(Changes(cancels={job.key: None}))
                return False
            self.source.cancel(job)
        except Failure as failure:
            failures["cancel"] = f"job {job.label} could not be cancelled: {failure}"
            cancel.fail(order, str(failure), self.policy, changes, self.clock())
            return False
        return True

    def _running(self) -> dict[str, Job]:
        return {job.key: job for job in self.source.listing(self.clock()) if job.end is None}

    def _deliver(self, mails: list[Mail], hurry: Callable[[], bool]) -> dict[str, str]:
        if mails:
            courier = Courier(self.config, self.composer)
            try:
                self._undelivered = self._send(courier, mails, hurry)
            finally:
                courier.outlet.close()
        if not any(mail.tries for mail in self.memory.outbox.values()):
            self._undelivered = ""
        return {"mail": self._undelivered} if self._undelivered else {}

    def _send(self, courier: Courier, mails: list[Mail], hurry: Callable[[], bool]) -> str:
        queue = sorted(mails, key=lambda mail: (mail.tries, mail.created))
        problem, deferrals = "", 0
        while queue and not courier.failure and deferrals < _DEFERRALS_IN_A_ROW and not hurry():
            # Stored before it is sent, which also shows that its outcome can be stored.
            mail = outbox.attempt(queue.pop(0), self.clock())
            self._commit(Changes(outbox={mail.id: mail}))
            receipt = courier.deliver(mail, self.clock())
            changes = outbox.settle(mail, receipt, self.policy, self.memory, self.clock())
            self._commit(changes)
            queue += (new for key, new in changes.outbox.items() if new and key != mail.id)
            if receipt.accepted:
                jobs = " ".join(dict.fromkeys(notice.job.label for notice in mail.notices))
                log.info("mailed %s: %s %s", ", ".join(receipt.accepted), mail.kind, jobs[:200])
            for who, why in receipt.refused.items():
                log.warning("no mail for %s: %s", who, why)
            deferrals = deferrals + 1 if receipt.deferred and not receipt.accepted else 0
            problem = next(iter(receipt.deferred.values()), problem)
        return problem and f"mail is waiting: {problem}"
