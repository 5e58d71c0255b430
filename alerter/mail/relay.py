"""The two ways out: an SMTP relay, or a folder."""

import smtplib
import ssl
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Protocol

from alerter.config.mail import MailSection
from alerter.core.errors import Failure
from alerter.core.memory.mail import Mail

Refusals = dict[str, tuple[int, str]]  # by address: the relay's code and words
_LOGIN_NEEDED = 530


class Outlet(Protocol):
    name: str
    relayed: bool

    def send(self, mail: Mail, to: list[str], content: bytes) -> Refusals:
        """Raises Failure where the fault is not this mail's, so that all mail has to wait."""

    def close(self) -> None: ...


def open_outlet(section: MailSection) -> Outlet:
    return Folder(section) if section.folder else Relay(section)


class Folder:
    relayed = False

    def __init__(self, section: MailSection) -> None:
        assert section.folder
        self.folder, self.name = section.folder, f"the mail folder {section.folder}"

    def send(self, mail: Mail, to: list[str], content: bytes) -> Refusals:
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


class Relay:
    relayed = True

    def __init__(self, section: MailSection) -> None:
        self.section, self.name = section, f"the mail relay {section.host}:{section.relay_port}"
        self._smtp: smtplib.SMTP | None = None
        self._next = 0.0

    def send(self, mail: Mail, to: list[str], content: bytes) -> Refusals:
        time.sleep(max(self._next - time.monotonic(), 0))
        self._next = time.monotonic() + 1 / self.section.per_second
        try:
            refusals = self._transact(to, content)
        except (OSError, UnicodeError) as error:
            self.close()
            raise Failure(f"{self.name}: {_plainly(error)}") from None
        said = {address: (code, _words(text)) for address, (code, text) in refusals.items()}
        if any(code == _LOGIN_NEEDED for code, _ in said.values()) and len(said) == len(to):
            raise Failure(f"{self.name} wants a login or TLS: {next(iter(said.values()))[1]}")
        return said

    def _transact(self, to: list[str], content: bytes) -> dict[str, tuple[int, bytes]]:
        # smtplib drops the connection itself on a 421.
        used = self._smtp if self._smtp and self._smtp.sock else None
        try:
            return (used or self.connect()).sendmail(self.section.sender[1], to, content)
        except smtplib.SMTPSenderRefused as error:
            if not used or error.smtp_code != 421:
                raise
            return self._transact(to, content)  # some take only so many mails on one connection
        except smtplib.SMTPRecipientsRefused as error:
            # After a 421 the list is incomplete, and nobody has got the mail.
            return dict.fromkeys(to, (421, b"the relay hung up")) | error.recipients
        except smtplib.SMTPDataError as error:
            self.close()  # if DATA itself was refused, the relay would call the next mail nested
            return dict.fromkeys(to, (error.smtp_code, _words(error.smtp_error).encode()))

    def connect(self) -> smtplib.SMTP:
        section = self.section
        host, port, timeout = section.host, section.relay_port, section.timeout
        if section.security == "tls":
            self._smtp = smtplib.SMTP_SSL(host, port, timeout=timeout, context=self._trust())
        else:
            self._smtp = smtplib.SMTP(host, port, timeout=timeout)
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


def _plainly(error: OSError | UnicodeError) -> str:
    if isinstance(error, UnicodeError):
        return "its host name, the user name and the password must be ASCII"
    if isinstance(error, smtplib.SMTPAuthenticationError):
        return f"the login was refused ({error.smtp_code})"
    if isinstance(error, smtplib.SMTPResponseException):
        return f"{error.smtp_code} {_words(error.smtp_error)}"
    return error.strerror or str(error)
