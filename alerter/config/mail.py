"""The `mail:` section."""

import re
import shlex
from email.utils import parseaddr
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, ValidationInfo, model_validator

from alerter.config.fields import (
    ADDRESS,
    Address,
    Day,
    Duration,
    File,
    Flag,
    Login,
    Many,
    Misplaced,
    Reader,
    Text,
    choice,
    path_of,
    reads,
    text_of,
    whole,
)
from alerter.core.schedule import Appointment, SendingHours
from alerter.core.units import HOUR


def _sender(text: str) -> tuple[str, str]:
    # parseaddr alone would take an unquoted comma in the name for the end of an address.
    named = re.fullmatch(r'([^"<>]*)<([^<>]*)>', text)
    name, address = (named[1].strip(), named[2]) if named else parseaddr(text)
    if not ADDRESS.fullmatch(address) or not text.isprintable():
        raise ValueError(f'"{text}" is not a sender: write Research Computing <hpc@example.edu>')
    return name, address


def _domain(text: str) -> str:
    if not ADDRESS.fullmatch(f"x@{text.removeprefix('@')}"):
        raise ValueError(f'"{text}" is not a domain: write one like example.edu')
    return text.removeprefix("@").lower()


def _ehlo_name(text: str) -> str:
    is_literal = re.fullmatch(r"\[([0-9.]{7,15}|IPv6:[0-9a-fA-F:.]{2,45})\]", text)
    if not is_literal and not ADDRESS.fullmatch(f"x@{text}"):
        raise ValueError(f'"{text}" is not a host name: write one like login1.example.edu')
    return text


def _rate(text: str) -> float:
    if not re.fullmatch(r"[0-9]{0,12}\.?[0-9]{1,12}", text) or float(text) < 0.001:
        raise ValueError(f'"{text}" is not a number from 0.001 up: write 0.5 for 30 mails a minute')
    return float(text)


def _command(value: Any) -> list[str]:
    words = list(map(text_of, value)) if isinstance(value, list) else shlex.split(text_of(value))
    if not words:
        raise ValueError("name a program that prints a user's address")
    return words


def _templates(value: Any, info: ValidationInfo) -> Path | None:
    """Returns the named folder, or else `templates` beside rules.yaml if that exists."""
    folder = path_of(value or "templates", info)
    if value and not folder.is_dir():
        raise ValueError(f"there is no folder {folder}")
    return folder if folder.is_dir() else None


def _existing_file(value: Any, info: ValidationInfo) -> Path:
    if not (path := path_of(value, info)).is_file():
        raise ValueError(f"there is no file {path}")
    return path


Map = Annotated[Path, Reader(_existing_file, kind="path")]
Sender = Annotated[tuple[str, str], reads(_sender, "sender")]
Domain = Annotated[str, reads(_domain, "domain")]


class MailSection(Login):
    """How mail is sent, to whom, and when."""

    host: Text = ""
    """The relay."""
    port: Annotated[int, whole(1, 65535)] = 0
    """The relay's port. Default: 25, 587 or 465, by `security`."""
    security: Annotated[str, choice("none", "starttls", "tls")] = "none"
    """How the connection is encrypted."""
    ehlo_name: Annotated[str, reads(_ehlo_name, "host name")] = ""
    """The name by which this host greets the relay. Default: its full name, or else its address."""
    folder: File | None = None
    """In place of `host`: write `.eml` files here, and send nothing."""
    sender: Sender = Field(("", "alerter@localhost"), alias="from")
    """Required with `host`. Mails invite a reply, so use an address that somebody reads."""
    reply_to: Sender | None = None
    """Where replies go."""
    domain: Domain = ""
    """An owner's address is `user@domain`, if no other key gives one."""
    map: Map | None = None
    """An address map from users to their addresses."""
    command: Annotated[list[str], Reader(_command, kind="command")] = []
    """A program that prints a user's address."""
    job_address: Flag = False
    """Use the job's `--mail-user`, if it is within `domain` or `job_domains`."""
    job_domains: Many[Domain] = []
    """Further domains for `job_address`."""
    admins: Many[Address] = []
    """Who gets mail about faults, summaries, and steps that mail `admins`."""
    sponsors: Map | None = None
    """An address map from accounts to their sponsors."""
    at_most_every: Duration = HOUR
    """The least time between mails to one owner. Notices wait for the next mail (or mails, if
    their recipients differ). `0s` turns this off.
    """
    per_second: Annotated[float, reads(_rate, "number")] = 5
    """The most mails to send in a second. `0.5` is 30 a minute."""
    hours: Many[Annotated[SendingHours, reads(SendingHours.parse, "hours")]] = []
    """When owners may be warned. Default: always."""
    days_off: Many[Day] = []
    """Days on which owners are not warned."""
    summary: Many[Annotated[Appointment, reads(Appointment.parse, "schedule")]] = []
    """When admins get a list of the `low` jobs."""
    templates: Annotated[Path | None, Reader(_templates, kind="path")] = None
    """The folder of the site's own templates. Default: `templates`, if it exists."""

    @classmethod
    def prepared(cls, data: dict[str, Any]) -> dict[str, Any]:
        """Adds `templates` if it is absent, so that its reader looks for the default folder."""
        return {"templates": None} | super().prepared(data)

    @model_validator(mode="after")
    def _check_keys_together(self) -> Self:
        if bool(self.host) == bool(self.folder):
            raise ValueError('give either "host", the relay, or "folder", to write .eml files')
        if re.fullmatch(r"[^:]*:[^:]*", self.host):
            raise Misplaced('write the bare host name, and the port under "port"', "host")
        if self.host and "sender" not in self.model_fields_set:
            raise ValueError('"from" is missing: write Research Computing <hpc@example.edu>')
        if not (self.domain or self.map or self.command or self.job_address):
            raise ValueError('say how to find owners\' addresses: "domain", "map" or "command"')
        if self.job_address and not (self.domain or self.job_domains):
            raise Misplaced('name the domains that jobs may use in "job_domains"', "job_address")
        if bool(self.username) != bool(self.password_file or self.password_env):
            raise ValueError('a login needs "username" and "password_file" or "password_env"')
        return self

    @property
    def relay_port(self) -> int:
        """The port to connect to: `port`, or the usual one for `security`."""
        return self.port or {"none": 25, "starttls": 587, "tls": 465}[self.security]
