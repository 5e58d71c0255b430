"""The kinds of value that the files hold. Each reads its own text."""

import os
import re
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta, tzinfo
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

from alerter.config.document import fold
from alerter.core import units
from alerter.core.errors import Failure, likely
from alerter.core.metric import METRICS, Metric

T = TypeVar("T")
ADDRESS = re.compile(r"[\w.%+'=-]{1,64}@[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?", re.ASCII | re.I)


@dataclass
class Context:
    """What one part of the file needs to know of the others."""

    folder: Path
    zone: tzinfo = UTC
    rules: list[str] = field(default_factory=list)
    metrics: dict[str, Metric] = field(default_factory=METRICS.copy)


def context_of(info: ValidationInfo) -> Context:
    assert isinstance(info.context, Context)
    return info.context


class Misplaced(ValueError):
    """An error of a whole section that is best shown at one of its parts."""

    def __init__(self, message: str, *inside: str | int) -> None:
        super().__init__(message)
        self.inside = inside


def folded(data: Any) -> Any:
    return {fold(key): value for key, value in data.items()} if isinstance(data, dict) else data


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, arbitrary_types_allowed=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _prepare(cls, data: Any) -> Any:
        return cls.prepared(folded(data)) if isinstance(data, dict) else data

    @classmethod
    def prepared(cls, data: dict[str, Any]) -> dict[str, Any]:
        """A key with nothing after it, as when its lines are commented out, counts as absent."""
        known = cls.key_names()
        return {key: value for key, value in data.items() if value is not None or key not in known}

    @classmethod
    def key_names(cls) -> list[str]:
        return [each.alias or name for name, each in cls.model_fields.items()]


def text_of(value: Any) -> str:
    if isinstance(value, dict):
        raise ValueError('expected one value here. Put text that holds ": " in quotes.')
    if not isinstance(value, str):
        raise ValueError(f"expected one value here, not {'a list' if value else 'nothing'}")
    return value.strip()


def reads(parse: Callable[[str], Any]) -> PlainValidator:
    return PlainValidator(lambda value: parse(text_of(value)))


def choice(*words: str) -> PlainValidator:
    def parse(text: str) -> str:
        if text.lower() not in words:
            raise ValueError(f'unknown value "{text}". {likely(text, words)}')
        return text.lower()

    return reads(parse)


def whole(least: int, most: int = 10**9) -> PlainValidator:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,12}", text) or not least <= int(text) <= most:
            raise ValueError(f'"{text}" is not a whole number from {least} to {most:,}')
        return int(text)

    return reads(parse)


def _flag(text: str) -> bool:
    if text.lower() not in ("true", "yes", "on", "false", "no", "off"):
        raise ValueError(f'"{text}" is neither true nor false')
    return text.lower() in ("true", "yes", "on")


def _number(text: str) -> float:
    if not re.fullmatch(r"-?[0-9]+(\.[0-9]+)?(e-?[0-9]{1,2})?", text):
        raise ValueError(f'"{text}" is not a number')
    return float(text)


def period(text: str) -> float:
    if (seconds := units.duration(text)) < 1:
        raise ValueError(f'"{text}" is too short: the least is 1s')
    return seconds


def _share(text: str) -> float:
    if not 0 < (percent := units.parse(text, units.Kind.PERCENT)) <= 100:
        raise ValueError(f'"{text}" must be above 0% and at most 100%')
    return percent / 100


def address(text: str) -> str:
    if not ADDRESS.fullmatch(text):
        raise ValueError(f'"{text}" is not one mail address: write name@example.edu, or a [list]')
    return text


def _url(text: str) -> str:
    # Its text is never repeated, as it may hold a password.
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
    try:
        year, month, number = re.split(r"[-/.]", text)
        if len(year) == 4:
            return date(int(year), int(month), int(number))
    except ValueError:
        pass
    raise ValueError(f'"{text}" is not a date: write the year first, like 2027-03-01')


def moment(text: str, zone: tzinfo, *, end_of_day: bool = False) -> float:
    """A date or an ISO 8601 time, on the site's clock unless it has an offset."""
    try:
        if ":" in text or "T" in text.upper():
            found = datetime.fromisoformat(text.upper().replace(" UTC", "Z"))
        else:
            found = datetime.combine(day(text), datetime.min.time()) + timedelta(days=end_of_day)
        return found.replace(tzinfo=found.tzinfo or zone).timestamp()
    except (ValueError, OverflowError):
        message = f'"{text}" is not a time: write one like 2027-03-01 or 2027-03-01T14:00'
        raise ValueError(message) from None


def path_of(value: Any, info: ValidationInfo) -> Path:
    if not (text := text_of(value)).isprintable() or not text:
        raise ValueError("expected the name of a file or a folder")
    return context_of(info).folder / os.path.expanduser(text)  # noqa: PTH111  (never raises)


def secret(file: Path | None, variable: str) -> str:
    """Read at each use, so that a new password or token needs no restart."""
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


def _filled(items: list[Any]) -> list[Any]:
    if not items:
        raise ValueError("this list is empty: fill it, or leave the key out")
    return items


Filled = AfterValidator(_filled)
Many = Annotated[list[T], BeforeValidator(lambda one: one if isinstance(one, list) else [one])]
Text = Annotated[str, reads(str)]
Flag = Annotated[bool, reads(_flag)]
Number = Annotated[float, reads(_number)]
Count = Annotated[int, whole(1)]
Duration = Annotated[float, reads(units.duration)]
Period = Annotated[float, reads(period)]
Share = Annotated[float, reads(_share)]
Size = Annotated[float, reads(lambda text: units.parse(text, units.Kind.SIZE))]
Address = Annotated[str, reads(address)]
Url = Annotated[str, reads(_url)]
Day = Annotated[date, reads(day)]
File = Annotated[Path, PlainValidator(path_of)]


class Login(Section):
    """The keys of every section that reaches a server."""

    username: Text = ""
    password_file: File | None = None
    password_env: Text = ""
    ca_file: File | None = None
    timeout: Period = 30

    def password(self) -> str:
        return secret(self.password_file, self.password_env)


class TokenLogin(Login):
    token_file: File | None = None
    token_env: Text = ""

    def token(self) -> str:
        return secret(self.token_file, self.token_env)

    def without_secrets(self, complaint: str) -> str:
        """A gateway's error page may repeat the request, login and all."""
        for read in self.password, self.token:
            with suppress(Failure):
                if value := read():
                    basic = b64encode(f"{self.username}:{value}".encode()).decode()
                    complaint = complaint.replace(basic, "...").replace(value, "...")
        return complaint
