"""Takes one mail from the outbox as far as it will go, and says what became of it."""

from collections.abc import Collection

from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.core.memory.log import SentMail
from alerter.core.memory.mail import Mail
from alerter.core.notices.outbox import Receipt
from alerter.mail.addresses import AddressBook
from alerter.mail.compose import Composer
from alerter.mail.message import message, message_id
from alerter.mail.relay import open_outlet


class Courier:
    """Addresses, words and hands over one round of mails, on one connection."""

    def __init__(self, config: Config, composer: Composer) -> None:
        assert config.mail
        self.config, self.composer = config, composer
        self.book, self.outlet = AddressBook(config.mail), open_outlet(config.mail)
        self.failure = ""  # set once no further mail can go
        self.spacing = 1 / config.mail.per_second  # the least seconds between two mails
        self.offered = 0  # how many mails it has offered to the outlet

    def deliver(self, mail: Mail, now: float, copied: Collection[str] = ()) -> Receipt:
        """Tries the recipients that still lack the mail.

        Those in `copied` got the same notices in an earlier mail, and are left out. The owner never
        is, because a cancel can rest on this mail.
        """
        found = self.book.recipients(mail)
        done = {*mail.done, *(address for address in copied if address != found.owner)}
        receipt = Receipt(found.owner, deferred=found.postponed, relayed=self.outlet.relayed)
        receipt.refused = {who: why for who, why in found.unknown.items() if who not in done}
        if not (waiting := [address for address in found.addresses if address not in done]):
            return receipt
        wording = self.composer.compose(mail, now)
        content = message(mail, wording, found.addresses, self.config, now)
        self.offered += 1
        try:
            answers = self.outlet.send(mail, waiting, content)
        except Failure as failure:
            self.failure = str(failure)
            receipt.deferred |= dict.fromkeys(waiting, self.failure)
            return receipt
        receipt.accepted = [address for address in waiting if address not in answers]
        if receipt.accepted:
            header = message_id(mail.id, self.config)
            receipt.sent = SentMail(mail.id, now, header, wording.subject, wording.text)
        for address, answer in answers.items():
            outcome = receipt.refused if answer.final else receipt.deferred
            outcome[address] = f"{self.outlet.name} answered {answer}"
        return receipt
