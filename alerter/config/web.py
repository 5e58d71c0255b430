"""The `web:` section."""

import re
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import Annotated, Self

from pydantic import model_validator

from alerter.config.fields import Flag, Many, Misplaced, Section, Text, Url, reads


def _listen(text: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:\[?([\w.:-]*?)\]?:)?([0-9]{1,5})", text)
    if not found or not 0 < int(found[2]) < 65536:
        raise ValueError(f'"{text}" is not an address and a port: write one like 127.0.0.1:9750')
    return found[1] or "127.0.0.1", int(found[2])


def _header(text: str) -> str:
    # To the server, "_" and "-" are one. It drops the first kind, which a proxy might let pass.
    if not re.fullmatch(r"[A-Za-z0-9-]+", text):
        raise ValueError(f'"{text}" is not a header\'s name: write one like X-Remote-User')
    return text


def _network(text: str) -> IPv4Network | IPv6Network:
    try:
        network = ip_network(text, strict=False)
    except ValueError:
        raise ValueError(f'"{text}" is not an IP address: write one like 10.0.0.5') from None
    if not network.prefixlen:
        raise ValueError(f'with "{text}", anyone could claim any name: give the proxy\'s address')
    return network


class WebSection(Section):
    listen: Annotated[tuple[str, int], reads(_listen)] | None = None
    url: Url = ""  # where readers of a mail reach it
    viewer_header: Annotated[str, reads(_header)] = ""
    proxy: Many[Annotated[IPv4Network | IPv6Network, reads(_network)]] = []
    admins: Many[Text] = []
    hide_names: Flag = False
    public: Flag = False

    @property
    def on_loopback(self) -> bool:
        host = self.listen[0] if self.listen else "localhost"
        try:
            return ip_address(host).is_loopback
        except ValueError:
            return host.lower() == "localhost"

    @model_validator(mode="after")
    def _guarded(self) -> Self:
        if self.url and not self.url.lower().startswith(("http://", "https://")):
            raise Misplaced("write a URL like https://hpc.example.edu/alerter", "url")
        if self.viewer_header and not self.proxy:
            message = 'anyone can send this header: set "proxy" to the address to believe it from'
            raise Misplaced(message, "viewer_header")
        for key in "proxy", "admins":
            if getattr(self, key) and not self.viewer_header:
                raise Misplaced(f'"{key}" has no effect without "viewer_header"', key)
        if not (self.on_loopback or self.viewer_header or self.hide_names or self.public):
            message = (
                "this would show every user's jobs to anyone who can reach the port. Set "
                '"viewer_header" or "hide_names", or "public: true" if that is meant'
            )
            raise Misplaced(message, "listen")
        return self
