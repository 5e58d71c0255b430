"""The `mail:` section."""

import re
import shlex
from email.utils import parseaddr
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PlainValidator, ValidationInfo, model_validator

from alerter.config.fields import (
    ADDRESS,
    Address,
    Count,
    Day,
    Duration,
    File,
    Flag,
    Login,
    Many,
    Misplaced,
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
    named = re.fullmatch(r'([^"<>]*)<([^<>]*)>', text)  # a bare comma in the name is no list
    name, address = (named[1].strip(), named[2]) if named else parseaddr(text)
    if not ADDRESS.fullmatch(address) or not text.isprintable():
        raise ValueError(f'"{text}" is not a sender: write Research Computing <hpc@example.edu>')
    return name, address


def _domain(text: str) -> str:
    if not ADDRESS.fullmatch(f"x@{text.removeprefix('@')}"):
        raise ValueError(f'"{text}" is not a domain: write one like example.edu')
    return text.removeprefix("@").lower()


def _command(value: Any) -> list[str]:
    words = list(map(text_of, value)) if isinstance(value, list) else shlex.split(text_of(value))
    if not words:
        raise ValueError("name a program that prints a user's address")
    return words


def _templates(value: Any, info: ValidationInfo) -> Path | None:
    """By default, the folder `templates` beside the file, if there is one."""
    folder = path_of(value or "templates", info)
    if value and not folder.is_dir():
        raise ValueError(f"there is no folder {folder}")
    return folder if folder.is_dir() else None


def _existing(value: Any, info: ValidationInfo) -> Path:
    if not (path := path_of(value, info)).is_file():
        raise ValueError(f"there is no file {path}")
    return path


Map = Annotated[Path, PlainValidator(_existing)]
Sender = Annotated[tuple[str, str], reads(_sender)]
Domain = Annotated[str, reads(_domain)]


class MailSection(Login):
    host: Text = ""
    port: Annotated[int, whole(1, 65535)] = 0
    security: Annotated[str, choice("none", "starttls", "tls")] = "none"
    folder: File | None = None
    sender: Sender = Field(("", "alerter@localhost"), alias="from")
    reply_to: Sender | None = None
    domain: Domain = ""
    map: Map | None = None
    command: Annotated[list[str], PlainValidator(_command)] = []
    job_address: Flag = False
    job_domains: Many[Domain] = []
    admins: Many[Address] = []
    sponsors: Map | None = None
    at_most_every: Duration = HOUR
    per_second: Count = 5
    hours: Many[Annotated[SendingHours, reads(SendingHours.parse)]] = []
    days_off: Many[Day] = []
    summary: Many[Annotated[Appointment, reads(Appointment.parse)]] = []
    templates: Annotated[Path | None, PlainValidator(_templates)] = None

    @classmethod
    def prepared(cls, data: dict[str, Any]) -> dict[str, Any]:
        return {"templates": None} | super().prepared(data)

    @model_validator(mode="after")
    def _complete(self) -> Self:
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
        if self.summary and not self.admins:
            raise Misplaced('a summary goes to "admins": name them', "summary")
        return self

    @property
    def relay_port(self) -> int:
        return self.port or {"none": 25, "starttls": 587, "tls": 465}[self.security]
