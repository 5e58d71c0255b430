"""Ganglia: the XML that gmond and gmetad send to whoever connects."""

import re
import socket
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from urllib.parse import urlsplit
from xml.parsers import expat

from alerter.core.errors import Failure
from alerter.metrics.stores.polled import PolledStore
from alerter.metrics.stores.polls import Readings
from alerter.metrics.stores.query import Tags

_NUMBER = re.compile(r"[0-9]+")
_MEMORY = ("mem_total", "mem_free", "mem_buffers", "mem_cached")


class GangliaStore(PolledStore):
    """Reads the current values from gmond or gmetad."""

    tags = ("cluster", "host", "index")

    def poll(self) -> Readings:
        values, parser = _FreshValues({*self.fields, *_MEMORY}), expat.ParserCreate()
        parser.StartElementHandler = values.enter
        try:
            for piece in self._pieces():
                parser.Parse(piece)
            parser.Parse(b"", True)
        except expat.ExpatError as error:
            raise Failure(f"the reply is not Ganglia's XML, or is cut short: {error}") from None
        except TimeoutError:
            hint = "gmetad's port is xml_port, not interactive_port"
            raise Failure(f'no whole answer within "timeout". Note that {hint}') from None
        except (OSError, UnicodeError) as error:
            raise Failure(getattr(error, "strerror", None) or str(error)) from None
        for fields in values.readings.values():
            with suppress(KeyError):
                total, *unused = (fields[name] for name in _MEMORY)
                fields.setdefault("mem_used", total - sum(unused))
        return values.readings

    def _pieces(self) -> Iterator[bytes]:
        url, timeout = urlsplit(self.section.url), self.section.timeout
        deadline = time.monotonic() + timeout
        with socket.create_connection((url.hostname, url.port or 0), timeout) as connection:
            if not (piece := connection.recv(2**20)):
                raise Failure("it hung up without a word. Is this host in gmetad's trusted_hosts?")
            while piece:
                if time.monotonic() > deadline:
                    raise TimeoutError
                yield piece
                piece = connection.recv(2**20)


class _FreshValues:
    """Collects the fresh values from the XML. Ganglia keeps a dead host's last ones for ever."""

    def __init__(self, fields: Collection[str]) -> None:
        self.fields = fields
        self.readings: dict[Tags, dict[str, float]] = defaultdict(dict)
        self._begun, self._cluster, self._host = False, "", ""
        self._names: dict[str, tuple[str, str]] = {}

    def enter(self, tag: str, attributes: dict[str, str]) -> None:
        """Handles the start of one element."""
        if not self._begun and tag != "GANGLIA_XML":
            raise Failure("the reply is not Ganglia's XML")
        self._begun, name = True, attributes.get("NAME", "")
        if tag == "METRIC" and self._host:
            field, index = self._names.get(name) or self._names.setdefault(name, self._split(name))
            if field and _fresh(attributes, 2):
                with suppress(KeyError, ValueError):
                    self.readings[self._cluster, self._host, index][field] = float(
                        attributes["VAL"]
                    )
        elif tag == "HOST":
            self._host = name if _fresh(attributes, 4) else ""  # gmetad's own measure of death
        elif tag == "CLUSTER":
            self._cluster, self._host = name, ""

    def _split(self, name: str) -> tuple[str, str]:
        """gpu3_util is the field gpu*_util, of the series with index 3."""
        if name in self.fields:
            return name, ""
        for number in _NUMBER.finditer(name):
            if (field := f"{name[: number.start()]}*{name[number.end() :]}") in self.fields:
                return field, number[0]
        return "", ""


def _fresh(attributes: dict[str, str], gaps: int) -> bool:
    """TN is a value's age, and TMAX the longest time between two of them."""
    try:
        return int(attributes["TN"]) < gaps * int(attributes["TMAX"])
    except (KeyError, ValueError):
        return False
