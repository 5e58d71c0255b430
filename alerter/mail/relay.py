"""The two ways out: an SMTP relay, or a folder."""

import re
import smtplib
import ssl
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple, Protocol

from alerter.config.mail import MailSection
from alerter.core.errors import Failure
from alerter.core.memory.mail import Mail

_LOGIN_NEEDED = 530
# An enhanced status code (RFC 3463) begins the answer. Some relays write it later, after a "#".
_ENHANCED_CODE = re.compile(r"(?:^|#)([245]\.\d{1,3}\.\d{1,3})\b")
_MAILBOX_CODE = re.compile(r"5\.1\.(1|2|3|6|10)|5\.2\.\d+")


class Answer(NamedTuple):
    """Why the relay did not take a mail for one address."""

    code: int
    words: str
    final: bool = False  # it is about that mailbox, so another try would not help

    def __str__(self) -> str:
        return f"{self.code} {self.words}"


def answer_to_recipient(code: int, text: str | bytes) -> Answer:
    """Reads an answer to RCPT. A 5xx that is about us, such as a quota, is not final."""
    words = _words(text)
    enhanced = _ENHANCED_CODE.search(words)
    about_mailbox = _MAILBOX_CODE.fullmatch(enhanced[1]) if enhanced else code != _LOGIN_NEEDED
    return Answer(code, words, 500 <= code < 600 and bool(about_mailbox))


class Outlet(Protocol):
    """Where mail is handed over."""

    name: str
    relayed: bool  # its mail reaches people

    def send(self, mail: Mail, to: list[str], content: bytes) -> dict[str, Answer]:
        """Hands a mail over, and returns the answer for each address that was not accepted.

        Raises Failure if the outlet itself does not work, so that all mail has to wait.
        """

    def close(self) -> None:
        """Ends the connection, if there is one. A later mail opens another."""


def open_outlet(section: MailSection) -> Outlet:
    """The folder or the relay that the section names. Nothing is connected yet."""
    return Folder(section) if section.folder else Relay(section)


class Folder(Outlet):
    """Writes each mail to an `.eml` file."""

    relayed = False

    def __init__(self, section: MailSection) -> None:
        assert section.folder
        self.folder, self.name = section.folder, f"the mail folder {section.folder}"

    def send(self, mail: Mail, to: list[str], content: bytes) -> dict[str, Answer]:
        made = datetime.fromtimestamp(mail.created, UTC)
        path = self.folder / f"{made:%Y%m%dT%H%M%SZ}-{mail.kind}-{mail.id[:12]}.eml"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".part").write_bytes(content)
            path.with_suffix(".part").replace(path)
        except OSError as error:
            raise Failure(f"{self.name}: {error.strerror}") from None
        return {}

    def close(self) -> None:
        pass


class Relay(Outlet):
    """Sends mail by SMTP, and keeps the connection for the next mail."""

    relayed = True

    def __init__(self, section: MailSection) -> None:
        self.section, self.name = section, f"the mail relay {section.host}:{section.relay_port}"
        self._smtp: smtplib.SMTP | None = None

    def send(self, mail: Mail, to: list[str], content: bytes) -> dict[str, Answer]:
        try:
            answers = self._transact(to, content)
        except (OSError, UnicodeError) as error:
            self.close()
            raise Failure(f"{self.name}: {cause_of(error)}") from None
        logins = [answer for answer in answers.values() if answer.code == _LOGIN_NEEDED]
        if logins and len(answers) == len(to):
            raise Failure(f"{self.name} wants a login or TLS: {logins[0].words}")
        return answers

    def _transact(self, to: list[str], content: bytes) -> dict[str, Answer]:
        # smtplib drops the connection itself on a 421.
        used = self._smtp if self._smtp and self._smtp.sock else None
        try:
            refused = (used or self.connect()).sendmail(self.section.sender[1], to, content)
        except smtplib.SMTPSenderRefused as error:
            if not used or error.smtp_code != 421:
                raise
            return self._transact(to, content)  # some relays limit the mails on one connection
        except smtplib.SMTPRecipientsRefused as error:
            # After a 421 the list is incomplete, and nobody has got the mail.
            refused = dict.fromkeys(to, (421, b"the relay hung up")) | error.recipients
        except smtplib.SMTPDataError as error:
            # After a refused DATA command the transaction is still open, and blocks the next mail.
            self.close()
            # This answer names no mailbox, so it is final for none, whatever its code.
            return dict.fromkeys(to, Answer(error.smtp_code, _words(error.smtp_error)))
        return {address: answer_to_recipient(*answer) for address, answer in refused.items()}

    def connect(self) -> smtplib.SMTP:
        """Connects, starts TLS and logs in, as far as the settings ask for that."""
        section, name = self.section, self.section.ehlo_name or None
        host, port, timeout = section.host, section.relay_port, section.timeout
        if section.security == "tls":
            self._smtp = smtplib.SMTP_SSL(host, port, name, timeout=timeout, context=self._trust())
        else:
            self._smtp = smtplib.SMTP(host, port, name, timeout=timeout)
        if section.security == "starttls":
            self._smtp.starttls(context=self._trust())
        if section.username:
            self._smtp.login(section.username, section.password())
        return self._smtp

    def _trust(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.section.ca_file)

    def close(self) -> None:
        if smtp := self._smtp:
            self._smtp = None
            with suppress(OSError):
                if smtp.sock:
                    smtp.sock.settimeout(2)
                smtp.quit()
            smtp.close()


def _words(text: str | bytes) -> str:
    return " ".join((text if isinstance(text, str) else text.decode(errors="replace")).split())


def cause_of(error: OSError | UnicodeError) -> str:
    """Says why a connection failed. A refused login's answer is left out: it may hold a secret."""
    if isinstance(error, UnicodeError):
        return "its host name, the user name and the password must be ASCII"
    if isinstance(error, smtplib.SMTPAuthenticationError):
        return f"the login was refused ({error.smtp_code})"
    if isinstance(error, smtplib.SMTPResponseException):
        return f"{error.smtp_code} {_words(error.smtp_error)}"
    return error.strerror or str(error)
