"""The `web:` section."""

import re
from typing import Annotated

from alerter.config.fields import Section, Url, reads


def _listen(text: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:\[?([\w.:-]*?)\]?:)?([0-9]{1,5})", text)
    if not found or not 0 < int(found[2]) < 65536:
        raise ValueError(f'"{text}" is not an address and a port: write one like 127.0.0.1:9750')
    return found[1] or "127.0.0.1", int(found[2])


class WebSection(Section):
    listen: Annotated[tuple[str, int], reads(_listen)] | None = None
    url: Url = ""  # where readers of a mail reach it
