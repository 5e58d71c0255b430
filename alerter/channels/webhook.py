"""A channel that gets each message as a POST of JSON."""

from contextlib import closing
from urllib.parse import urlsplit

from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry, parse_url

from alerter import http
from alerter.channels.message import Message
from alerter.config.channels import ChannelSection
from alerter.core.errors import Failure
from alerter.core.notices.posts import Refused

# These are about the message itself. Any other status can pass, or be put right by an admin.
_FINAL = (400, 410, 413, 415, 422)


def send(section: ChannelSection, message: Message) -> Refused | None:
    """Posts the message. The reply's body is not read, since it could repeat the URL."""
    headers = {"Content-Type": "application/json", "Idempotency-Key": message.id}
    if token := section.token():
        headers["Authorization"] = f"Bearer {token}"
    with closing(http.Client(check(section), section.timeout, section.ca_file)) as client:
        reply = client.request("POST", headers=headers, body=message.as_json())
    if 200 <= reply.status < 300:
        return None
    why = f"it answered with status {reply.status}"
    if "Retry-After" in reply.headers and reply.status not in _FINAL:
        try:
            return Refused(why, retry_after=Retry().parse_retry_after(reply.headers["Retry-After"]))
        except (InvalidHeader, OverflowError, ValueError):
            return Refused(why, retry_after=0)
    return Refused(why, reply.status in _FINAL, retry_after=0 if reply.status == 429 else None)


def check(section: ChannelSection) -> str:
    """Returns the URL. It is checked here because the library's own errors would show it."""
    section.token()
    url = section.url()
    try:
        host = parse_url(url).host
        if urlsplit(url).scheme in ("http", "https") and host and host[0] not in "*.":
            return url
    except ValueError:
        pass
    raise Failure("its URL is not one like https://example.edu/hook")
