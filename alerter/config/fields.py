"""The kinds of value that a key can have, each with its parser, and the base of all sections."""

import math
import os
import re
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import MAXYEAR, UTC, date, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainValidator,
    ValidationInfo,
    model_validator,
)

from alerter.config.document import fold, folder_of
from alerter.core import units
from alerter.core.errors import Failure, likely
from alerter.core.metric import METRICS, Metric

T = TypeVar("T")
_LARGEST = 10**9
ADDRESS = re.compile(r"[\w.%+'=-]{1,64}@[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?", re.ASCII | re.I)


@dataclass
class Context:
    """What the parser of one key needs to know about the rest of the file."""

    folder: Path
    zone: tzinfo = UTC
    rules: list[str] = field(default_factory=list)
    metrics: dict[str, Metric] = field(default_factory=METRICS.copy)
    channels: list[str] = field(default_factory=list)
    hosts: int = 0  # that the host lists so far have named


def context_of(info: ValidationInfo) -> Context:
    """Returns the context that was passed to `validate`."""
    assert isinstance(info.context, Context)
    return info.context


class Misplaced(ValueError):
    """An error that a section's check found, to be reported at the key path `inside` it."""

    def __init__(self, message: str, *inside: str | int) -> None:
        super().__init__(message)
        self.inside = inside


def folded(data: Any) -> Any:
    """Returns a mapping with its keys folded, and any other value unchanged."""
    return {fold(key): value for key, value in data.items()} if isinstance(data, dict) else data


class Section(BaseModel):
    """A part of a file with a fixed set of keys. Any other key is an error."""

    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, arbitrary_types_allowed=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _prepare(cls, data: Any) -> Any:
        return cls.prepared(folded(data)) if isinstance(data, dict) else data

    @classmethod
    def prepared(cls, data: dict[str, Any]) -> dict[str, Any]:
        """Adjusts the data before validation: here, drops each known key that has no value.

        A key has no value when, for example, the lines under it are commented out.
        """
        known = cls.key_names()
        return {key: value for key, value in data.items() if value is not None or key not in known}

    @classmethod
    def key_names(cls) -> list[str]:
        """Lists the section's keys as the file spells them."""
        return [each.alias or name for name, each in cls.model_fields.items()]


def text_of(value: Any) -> str:
    """Returns a single value's stripped text. Refuses a list, a mapping or no value."""
    if isinstance(value, dict):
        raise ValueError('expected one value here. Put text that holds ": " in quotes.')
    if not isinstance(value, str):
        raise ValueError(f"expected one value here, not {'a list' if value else 'nothing'}")
    return value.strip()


@dataclass(frozen=True)
class Reader(PlainValidator):
    """Turns what the file has under a key into the key's value."""

    kind: str = field(kw_only=True)  # what the manual calls such a value


def reads(parse: Callable[[str], Any], kind: str) -> Reader:
    """Makes a reader that passes a single value's text to `parse`."""
    return Reader(lambda value: parse(text_of(value)), kind=kind)


def choice(*words: str) -> Reader:
    """Makes a reader that takes one of the words, in any letter case."""

    def parse(text: str) -> str:
        if text.lower() not in words:
            raise ValueError(f'unknown value "{text}". {likely(text, words)}')
        return text.lower()

    return reads(parse, ", ".join(f"`{word}`" for word in words))


def whole(least: int, most: int = _LARGEST) -> Reader:
    """Makes a reader that takes a whole number from `least` to `most`."""

    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,12}", text) or not least <= int(text) <= most:
            raise ValueError(f'"{text}" is not a whole number from {least} to {most:,}')
        return int(text)

    return reads(parse, "integer" if most == _LARGEST else f"{least} to {most}")


def _flag(text: str) -> bool:
    if text.lower() not in ("true", "yes", "on", "false", "no", "off"):
        raise ValueError(f'"{text}" is neither true nor false')
    return text.lower() in ("true", "yes", "on")


def _number(text: str) -> float:
    if not re.fullmatch(r"-?[0-9]+(\.[0-9]+)?(e-?[0-9]{1,2})?", text):
        raise ValueError(f'"{text}" is not a number')
    return float(text)


def period(text: str) -> float:
    """Parses a duration of at least one second."""
    if (seconds := units.duration(text)) < 1:
        raise ValueError(f'"{text}" is too short: the least is 1s')
    return seconds


def _share(text: str) -> float:
    if not 0 < (percent := units.parse(text, units.Kind.PERCENT)) <= 100:
        raise ValueError(f'"{text}" must be above 0% and at most 100%')
    return percent / 100


def address(text: str) -> str:
    """Returns the text if it is one mail address, and raises ValueError if not."""
    if not ADDRESS.fullmatch(text):
        raise ValueError(f'"{text}" is not one mail address: write name@example.edu, or a [list]')
    return text


def _url(text: str) -> str:
    # The error messages never show the URL, because it may hold a password.
    try:
        parts = urlsplit(text)
        usable = parts.scheme and (parts.hostname or parts.path) and parts.port != 0
    except ValueError:
        usable = False
    if not usable or "://" not in text:
        raise ValueError("this is not a URL: write one like http://localhost:8086")
    if "@" in parts.netloc or parts.query:
        raise ValueError("keep logins and parameters out of the URL: use username, password_file")
    return text.rstrip("/")


def day(text: str) -> date:
    """Parses a date that begins with the year."""
    try:
        year, month, number = re.split(r"[-/.]", text)
        if len(year) == 4:
            return date(int(year), int(month), int(number))
    except ValueError:
        pass
    raise ValueError(f'"{text}" is not a date: write the year first, like 2027-03-01')


def moment(text: str, zone: tzinfo, *, end_of_day: bool = False) -> float:
    """Parses a date or an ISO 8601 time into epoch seconds, in `zone` unless it has an offset.

    With `end_of_day` the time is an end: a date includes that day, and the year 9999 is for ever.
    """
    try:
        if ":" in text or "T" in text.upper():
            found = datetime.fromisoformat(text.upper().replace(" UTC", "Z"))
        else:
            found = datetime.combine(day(text), datetime.min.time())
            if end_of_day and found.year < MAXYEAR:
                found += timedelta(days=1)
        if end_of_day and found.year == MAXYEAR:
            return math.inf
        return found.replace(tzinfo=found.tzinfo or zone).timestamp()
    except (ValueError, OverflowError):
        message = f'"{text}" is not a time: write one like 2027-03-01 or 2027-03-01T14:00'
        raise ValueError(message) from None


def path_of(value: Any, info: ValidationInfo) -> Path:
    """Parses a path. A relative one starts from the folder of the file that names it."""
    if not (text := text_of(value)).isprintable() or not text:
        raise ValueError("expected the name of a file or a folder")
    folder = folder_of(value, context_of(info).folder)
    return folder / os.path.expanduser(text)  # noqa: PTH111  (never raises)


def secret(file: Path | None, variable: str) -> str:
    """Reads a secret from its file or variable. It is not cached, so a new one needs no restart."""
    if file:
        try:
            value = file.read_text(encoding="utf-8-sig").strip()
        except (OSError, UnicodeError) as error:
            why = error.strerror if isinstance(error, OSError) else "it is not text"
            raise Failure(f"cannot read the secret in {file}: {why}") from None
    elif variable and variable not in os.environ:
        raise Failure(f"the environment variable {variable} is not set")
    else:
        value = os.environ.get(variable, "").strip()
    if not value.isprintable():
        raise Failure(f"the secret in {file or variable} must be one line")
    return value


def _refuse_empty(items: list[Any]) -> list[Any]:
    if not items:
        raise ValueError("this list is empty: fill it, or leave the key out")
    return items


Filled = AfterValidator(_refuse_empty)
Many = Annotated[list[T], BeforeValidator(lambda one: one if isinstance(one, list) else [one])]
Text = Annotated[str, reads(str, "text")]
Flag = Annotated[bool, reads(_flag, "flag")]
Number = Annotated[float, reads(_number, "number")]
Count = Annotated[int, whole(1)]
Duration = Annotated[float, reads(units.duration, "duration")]
Period = Annotated[float, reads(period, "duration")]
Share = Annotated[float, reads(_share, "percentage")]
Size = Annotated[float, reads(lambda text: units.parse(text, units.Kind.SIZE), "size")]
Address = Annotated[str, reads(address, "address")]
Url = Annotated[str, reads(_url, "URL")]
Day = Annotated[date, reads(day, "date")]
File = Annotated[Path, Reader(path_of, kind="path")]


class Login(Section):
    """How to reach a server. Secrets are read each time they are used."""

    username: Text = ""
    """The user name for the login."""
    password_file: File | None = None
    """A file that holds the password."""
    password_env: Text = ""
    """An environment variable that holds the password."""
    ca_file: File | None = None
    """The authority to verify certificates against. Default: the system's."""
    timeout: Period = 30
    """The time limit of one request or command."""

    def password(self) -> str:
        """Reads the password. It is empty if none is set."""
        return secret(self.password_file, self.password_env)


class TokenLogin(Login):
    """How to reach a server that also takes a token."""

    token_file: File | None = None
    """A file that holds the token."""
    token_env: Text = ""
    """An environment variable that holds the token."""

    def token(self) -> str:
        """Reads the token. It is empty if none is set."""
        return secret(self.token_file, self.token_env)

    def without_secrets(self, complaint: str) -> str:
        """Hides the password and the token in a server's error text, which may quote the
        request.
        """
        for read in self.password, self.token:
            with suppress(Failure):
                if value := read():
                    basic = b64encode(f"{self.username}:{value}".encode()).decode()
                    complaint = complaint.replace(basic, "...").replace(value, "...")
        return complaint
