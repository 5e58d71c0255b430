"""Has every owner an address, and does the relay take mail for it?"""

import time
import uuid
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing

from alerter.config.mail import MailSection
from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.core.memory.mail import NoticeMail
from alerter.core.text import counted
from alerter.mail.addresses import AddressBook
from alerter.mail.compose import Wording
from alerter.mail.message import message
from alerter.mail.relay import Relay, answer_to_recipient, cause_of, open_outlet
from alerter.setup.check_result import CheckResult, fault, ok, some

_MOST_ASKED = 10  # after many refused addresses in a row, a relay may block this host
_RELAY_FIX = 'See that the relay is up, and check "host", "port", "security" and the login.'
_SENDER_FIX = (
    'Check "from", "ehlo_name" and the relay\'s quota. If the relay denies relaying, have it trust '
    "this host, or log in."
)
_ADDRESS_FIX = (
    'Check "domain", or give their addresses by "map" or "command". If the relay denies relaying, '
    "have it trust this host, or log in."
)


def deliverable(config: Config, running: Sequence[Job], test_address: str) -> Iterator[CheckResult]:
    """Checks the owners' addresses and the relay. Sends a mail only to `test_address`, if given."""
    if not (section := config.mail):
        yield fault("mail", 'there is no "mail" section', 'Add one: "alerter run" needs it.')
        return
    owners = yield from _addresses(section, running)
    if section.folder:
        text = f"mail goes to the folder {section.folder}, and reaches nobody"
        fix = 'To send it, replace "folder" with "host" and "from", and check "domain".'
        yield fault("mail", text, fix, grave=False)
    else:
        yield (relay := _relay(section, list(dict.fromkeys((*section.admins, *owners)))))
        if relay.fix == _RELAY_FIX:
            return
    if test_address:
        yield _test_mail(config, section, test_address)


def _addresses(
    section: MailSection, running: Sequence[Job]
) -> Generator[CheckResult, None, list[str]]:
    book, owners = AddressBook(section), sorted({(job.user, job.mail_user) for job in running})
    try:
        found = {owner: book.owner(*owner) for owner in owners}
    except Failure as failure:
        yield fault("addresses", str(failure), 'Fix the "command" or the "map" under "mail".')
        return []
    users = {user for user, _ in owners}
    if unknown := {user for (user, _), addresses in found.items() if not addresses}:
        text = (
            f"{len(unknown):,} of {counted(len(users), 'owner')} have no address: {some(unknown)}"
        )
        yield fault("addresses", text, 'Add them to the "map", or set "domain" under "mail".')
    elif found:
        text = f"found for {counted(len(users), 'owner')}, such as {found[owners[0]][0]}"
        yield ok("addresses", text)
    return [address for addresses in found.values() for address in addresses]


def _relay(section: MailSection, addresses: list[str]) -> CheckResult:
    """Names the sender and the recipients to the relay, and sends nothing."""
    asked = addresses[:_MOST_ASKED]
    with closing(Relay(section)) as relay:
        try:
            smtp = relay.connect()
            smtp.ehlo_or_helo_if_needed()
            sender = smtp.mail(section.sender[1])
            answers = {address: smtp.rcpt(address) for address in asked if sender[0] < 400}
        except (OSError, UnicodeError, Failure) as error:
            cause = str(error) if isinstance(error, Failure) else cause_of(error)
            return fault("relay", f"{relay.name} does not work: {cause}", _RELAY_FIX)
    if sender[0] >= 400:
        text = f"{relay.name} refuses mail from {section.sender[1]}: {_answer(*sender)}"
        return fault(
            "relay", text, 'Check "from", "security", "ehlo_name" and the login under "mail".'
        )
    if refused := {address: it for address, it in answers.items() if it[0] >= 400}:
        worst = answer_to_recipient(*max(refused.values()))
        text = f"{relay.name} refuses {some(refused)}: {worst}"
        about_us = worst.code >= 500 and not worst.final
        fix = _SENDER_FIX if about_us else _ADDRESS_FIX
        return fault("relay", text, fix, grave=worst.code >= 500)
    whose = f" for {some(asked, 2)}" if asked else ""
    return ok("relay", f"{relay.name} takes mail{whose}")


def _answer(code: int, words: str | bytes) -> str:
    return f"{code} {words.decode(errors='replace') if isinstance(words, bytes) else words}"


def _test_mail(config: Config, section: MailSection, address: str) -> CheckResult:
    now = time.time()
    mail = NoticeMail(id=uuid.uuid4().hex, to=(address,), created=now)
    prefix = f"[{config.cluster}] " if config.cluster else ""
    subject = f"{prefix}Test mail from alerter"
    text = "This is the test mail of alerter doctor. Notices about jobs will come the same way."
    content = message(mail, Wording(subject, text, f"<p>{text}</p>"), [address], config, now)
    with closing(open_outlet(section)) as outlet:
        try:
            refusals = outlet.send(mail, [address], content)
        except Failure as failure:
            return fault("test mail", str(failure), 'Check the settings under "mail".')
    if refusals:
        text = f"{outlet.name} refuses {address}: {refusals[address]}"
        return fault("test mail", text, "Check that address, and that the relay trusts this host.")
    return ok("test mail", f"{outlet.name} took it for {address}")
