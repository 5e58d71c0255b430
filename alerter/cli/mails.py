"""Mails that are not sent, as `dry-run` shows them."""

from collections.abc import Iterable
from typing import Any

from alerter.cli.output import say
from alerter.config.mail import MailSection
from alerter.config.site import Config
from alerter.core.json_fields import iso
from alerter.core.memory.mail import DigestMail, Mail
from alerter.mail.addresses import AddressBook
from alerter.mail.compose import Composer


def mails_json(mails: Iterable[tuple[float, Mail]], config: Config) -> list[dict[str, Any]]:
    """Each mail with its addresses and words, as it would be at its time."""
    book, composer = AddressBook(config.mail or MailSection.model_construct()), Composer(config)
    found_mails = []
    for at, mail in mails:
        found, wording = book.recipients(mail), composer.compose(mail, at)
        letters = mail.data.letters if isinstance(mail, DigestMail) else []
        if letters and not (found.addresses or found.unknown or found.postponed):
            continue  # It is the copy for an account that has no sponsor.
        found_mails.append(
            {
                "at": iso(at, config.timezone),
                "kind": mail.kind,
                "user": mail.user,
                "account": mail.account,
                "to": [address for address in found.addresses if address not in mail.done],
                "unreachable": found.unknown | found.postponed,
                "jobs": list(dict.fromkeys(notice.job.id for notice in mail.notices)),
                "rules": list(dict.fromkeys(notice.rule for notice in mail.notices)),
                "digests": [letter.digest for letter in letters],
                "subject": wording.subject,
                "text": wording.text,
            }
        )
    return found_mails


def recipients(mail: dict[str, Any]) -> str:
    """A mail's addresses, and those that it would not reach, with the cause."""
    missing = (f"{who} ({why})" for who, why in mail["unreachable"].items())
    return ", ".join((*mail["to"], *missing))


def show_in_full(mails: list[dict[str, Any]]) -> None:
    """Prints each mail's headers and plain text."""
    for mail in mails:
        say("", "=" * 74, f"Date: {mail['at']}", f"To: {recipients(mail)}")
        say(f"Subject: {mail['subject']}", "", *mail["text"].splitlines())
