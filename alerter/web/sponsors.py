"""Which accounts a viewer sponsors: those whose sponsor has the viewer's mail address."""

import logging
import threading
from functools import cached_property, lru_cache

from alerter.config.addressmap import load_map
from alerter.config.mail import MailSection
from alerter.core.errors import Failure, Refusal
from alerter.mail.addresses import AddressBook
from alerter.web.published import PublishedCycle

log = logging.getLogger(__name__)


def accounts_of(user: str, cycle: PublishedCycle) -> frozenset[str]:
    """The accounts that this user sponsors, in lower case. A lookup that fails gives none."""
    sponsors = _sponsors(cycle)
    return sponsors.accounts_of(user) if sponsors else frozenset()


class _Sponsors:
    def __init__(self, mail: MailSection) -> None:
        self._mail, self._book = mail, AddressBook(mail)
        self._found: dict[str, frozenset[str]] = {}
        self._lock = threading.Lock()

    def accounts_of(self, user: str) -> frozenset[str]:
        if user not in self._found:
            with self._lock:
                self._found[user] = self._look_up(user)
        return self._found[user]

    def _look_up(self, user: str) -> frozenset[str]:
        try:
            own = {address.lower() for address in self._book.owner(user)}
        except Failure as failure:
            log.warning("cannot tell which accounts a viewer sponsors: %s", failure)
            return frozenset()
        return frozenset(account for account, its in self._addresses.items() if its & own)

    @cached_property
    def _addresses(self) -> dict[str, set[str]]:
        assert self._mail.sponsors
        try:
            found = load_map(self._mail.sponsors, "account")
        except Refusal as refusal:
            log.warning("no viewer counts as a sponsor: %s", str(refusal).splitlines()[0])
            return {}
        return {
            account: {address.lower() for address in addresses}
            for account, addresses in found.addresses.items()
            if account not in found.doubted
        }


@lru_cache(maxsize=1)
def _sponsors(cycle: PublishedCycle) -> _Sponsors | None:
    """They last for one cycle, so an edited map needs no reload."""
    mail = cycle.config.mail
    return _Sponsors(mail) if mail and mail.sponsors else None
