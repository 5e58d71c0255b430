"""A worded mail as bytes on the wire."""

from datetime import datetime
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime

from alerter.config.site import Config
from alerter.core.memory.mail import Mail
from alerter.mail.compose import Wording

_SEVEN_BITS = SMTP.clone(cte_type="7bit")


def message_id(mail_id: str, config: Config) -> str:
    """The Message-ID of the mail with that id."""
    assert config.mail
    return f"<{mail_id}@{config.mail.sender[1].partition('@')[2]}>"


def message(mail: Mail, wording: Wording, to: list[str], config: Config, now: float) -> bytes:
    """The mail with its headers, a plain part and an HTML part, in 7-bit ASCII."""
    assert config.mail
    name, sender = config.mail.sender
    built = EmailMessage(_SEVEN_BITS)
    built["From"] = Address(name, *sender.split("@"))
    built["To"] = [Address("", *address.split("@")) for address in to]
    if reply_to := config.mail.reply_to:
        built["Reply-To"] = Address(reply_to[0], *reply_to[1].split("@"))
    # The library would decode an encoded word in a job's name, which could add a line break.
    built["Subject"] = wording.subject.replace("=?", "= ?")
    built["Date"] = format_datetime(datetime.fromtimestamp(now, config.timezone))
    built["Message-ID"] = message_id(mail.id, config)
    built["Auto-Submitted"] = "auto-generated"
    if threads := list(dict.fromkeys(n.thread for n in mail.notices if n.thread))[:10]:
        built["In-Reply-To"] = message_id(threads[0], config)
        built["References"] = " ".join(message_id(thread, config) for thread in threads)
    built.set_content(wording.text, cte="quoted-printable")
    built.add_alternative(wording.html, subtype="html", cte="quoted-printable")
    # The library folds some long subjects before their first word, which adds a space to them.
    return built.as_bytes().replace(b"\r\nSubject:\r\n ", b"\r\nSubject: ", 1)
