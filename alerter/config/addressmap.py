"""A file of names and addresses, one a line: users to owners, or accounts to sponsors."""

import re
from pathlib import Path

from alerter.config.document import Invalid, Problem, read_bytes, undecodable
from alerter.config.fields import ADDRESS

MOST_BYTES = 32 * 2**20
_COMMENT = re.compile(r"(^|\s)#.*")
_WORD = re.compile(r"""[^\s,;:|"<>\[\]]+""")


def read_map(path: Path) -> dict[str, list[str]]:
    """Reads the addresses of each name, from lines like `ada: ada@example.edu`.

    The file may be YAML, an aliases file or a spreadsheet's CSV. Names are returned in lower
    case. Lines above the first address are skipped, as a title or a header.
    """
    content = read_bytes(path, MOST_BYTES)
    try:
        lines = content.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise undecodable(path, content, error.start) from None
    if b"\0" in content:
        raise undecodable(path, content, content.index(b"\0"))
    found: dict[str, list[str]] = {}
    problems = []
    for number, line in enumerate(lines, 1):
        words = [(m[0].strip("'"), m.start() + 1) for m in _WORD.finditer(_COMMENT.sub("", line))]
        if not words or not (found or "@" in line):
            continue
        addresses = [(word, column) for word, column in words if "@" in word]
        names = [word.lower() for word, _ in words if "@" not in word and word not in "-="]
        wrong = [entry for entry in addresses if not ADDRESS.fullmatch(entry[0])]
        listed = [word for word, _ in addresses]
        if wrong:
            problems.append(Problem(path, number, wrong[0][1], f'"{wrong[0][0]}" is no address'))
        elif not addresses or not names or (len(names) > 1 and "@" in words[0][0]):
            message = "expected a name and then its address, like ada: ada@example.edu"
            problems.append(Problem(path, number, 1, message))
        elif found.setdefault(names[0], listed) != listed:
            message = f'"{names[0]}" already has another address above. Keep one line.'
            problems.append(Problem(path, number, 1, message))
    if not found and not problems and any(_COMMENT.sub("", line).strip() for line in lines[1:]):
        problems.append(Problem(path, 1, 1, "no line holds an address, like ada: ada@example.edu"))
    if problems:
        raise Invalid(problems[:20])
    return found
