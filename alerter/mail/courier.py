"""Takes one mail from the outbox as far as it will go, and says what became of it."""

from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.core.memory.mail import Mail
from alerter.core.notices.outbox import Receipt
from alerter.mail.addresses import AddressBook
from alerter.mail.compose import Composer
from alerter.mail.message import message
from alerter.mail.relay import open_outlet


class Courier:
    """For one round of mail, on one connection."""

    def __init__(self, config: Config, composer: Composer) -> None:
        assert config.mail
        self.config, self.composer = config, composer
        self.book, self.outlet = AddressBook(config.mail), open_outlet(config.mail)
        self.failure = ""  # set once no further mail can go

    def deliver(self, mail: Mail, now: float) -> Receipt:
        found = self.book.recipients(mail)
        receipt = Receipt(found.owner, deferred=found.postponed, relayed=self.outlet.relayed)
        receipt.refused = {who: why for who, why in found.unknown.items() if who not in mail.done}
        if not (waiting := [address for address in found.addresses if address not in mail.done]):
            return receipt
        content = message(mail, self.composer.compose(mail, now), found.addresses, self.config, now)
        try:
            refusals = self.outlet.send(mail, waiting, content)
        except Failure as failure:
            self.failure = str(failure)
            receipt.deferred |= dict.fromkeys(waiting, self.failure)
            return receipt
        receipt.accepted = [address for address in waiting if address not in refusals]
        for address, (code, words) in refusals.items():
            outcome = receipt.refused if 500 <= code < 600 else receipt.deferred
            outcome[address] = f"{self.outlet.name} answered {code} {words}"
        return receipt
