"""What the HTTP stores share: a reply read within a time limit, and errors in plain words."""

import time
from collections.abc import Iterator

import requests
from urllib3.exceptions import HTTPError

from alerter.core.errors import Failure

NETWORK_ERRORS = (requests.RequestException, HTTPError, OSError)


def pieces(response: requests.Response, deadline: float) -> Iterator[bytes]:
    """A socket's time limit is for each read, so a reply that drips would never reach it."""
    with response:
        while piece := response.raw.read1(2**20, decode_content=True):
            if time.monotonic() > deadline:
                raise Failure('the reply is too slow: it outlasts "timeout"')
            yield piece


def plainly(error: BaseException) -> str:
    """The root cause. The layers above it add object addresses, which differ each time."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    if isinstance(error, TimeoutError):
        return 'no answer within "timeout"'
    if isinstance(error, OSError):
        return error.strerror or str(error)
    return "the reply was cut short or garbled"
