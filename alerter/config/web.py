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
    # The server drops headers with "_" in their name. WSGI cannot tell "_" from "-", so such
    # a header could pass a proxy and then be taken for the proxy's own.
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
    """The web site, `/metrics` and `/healthz`. A change needs a restart."""

    listen: Annotated[tuple[str, int], reads(_listen, "host:port")] | None = None
    """Where to listen. A port alone is on 127.0.0.1. Without this key, nothing is served."""
    url: Url = ""
    """Where readers reach the site. With it, mails link to the job's page."""
    viewer_header: Annotated[str, reads(_header, "text")] = ""
    """The header in which your login proxy names the viewer."""
    proxy: Many[Annotated[IPv4Network | IPv6Network, reads(_network, "network")]] = []
    """The IP addresses or networks from which that header is trusted."""
    admins: Many[Text] = []
    """The viewers who see every job."""
    hide_names: Flag = False
    """Leave out user, job and account names, in the JSON too."""
    public: Flag = False
    """Show everything to anyone who can reach the port, also beyond loopback."""

    @property
    def on_loopback(self) -> bool:
        """Whether only this host can reach the port."""
        host = self.listen[0] if self.listen else "localhost"
        try:
            return ip_address(host).is_loopback
        except ValueError:
            return host.lower() == "localhost"

    @model_validator(mode="after")
    def _check_access(self) -> Self:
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
