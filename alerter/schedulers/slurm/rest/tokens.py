"""What a JSON web token says about itself."""

import base64
import time
from datetime import UTC, datetime

import msgspec

from alerter.config.jobs import JobsSection


class Claims(msgspec.Struct):
    """The fields that we read of a token."""

    exp: float = 0
    sun: str = ""  # Slurm's name for the user


def claims(token: str) -> Claims:
    """Returns the token's claims, or empty ones. They are not verified: the server does that."""
    try:
        payload = base64.urlsafe_b64decode(token.split(".")[1] + "==")
        return msgspec.json.decode(payload, type=Claims)
    except (ValueError, IndexError, msgspec.DecodeError):
        return Claims()


def expiry(token: str, section: JobsSection) -> str:
    """Says when the token expired, or returns "". Servers say only "Unspecified error"."""
    if not 0 < (end := claims(token).exp) <= time.time():
        return ""
    place = section.token_file or f"${section.token_env}"
    return f"the token in {place} expired at {datetime.fromtimestamp(end, UTC):%Y-%m-%d %H:%M} UTC"
