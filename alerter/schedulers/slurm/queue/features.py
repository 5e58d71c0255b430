"""The expressions of `--constraint`, such as `ib&(a100|h100)` and `[big*1&small*3]`."""

import re
from collections.abc import Mapping
from typing import NamedTuple

Nodes = frozenset[str]
_TOKEN = re.compile(r"[&,|()\[\]]|\*[0-9]{1,9}|[^&,|()\[\]*]+|\*")
_CLOSING = {"(": ")", "[": "]"}
_DEEPEST = 8  # Slurm itself allows parentheses inside brackets, and no more


class Constraint(NamedTuple):
    """The nodes that an expression allows, and those of which it needs a certain number."""

    allowed: Nodes
    counted: list[tuple[Nodes, int]]


def constraint_of(expression: str, having: Mapping[str, Nodes], every: Nodes) -> Constraint:
    """`having` gives the nodes by feature. An expression that cannot be read allows no node."""
    tokens, counted = ["", *reversed(_TOKEN.findall(expression))], []

    def term(depth: int) -> Nodes:
        token = tokens.pop()
        if token in _CLOSING and depth < _DEEPEST:
            nodes = terms(_CLOSING[token], depth + 1)
        elif token and token[0] not in "&,|()[]*":
            nodes = having.get(token, frozenset())
        else:
            raise ValueError(token)
        if not tokens[-1].startswith("*"):
            return nodes
        counted.append((nodes, int(tokens.pop()[1:])))
        return every  # the job's further nodes need not have this feature

    def terms(end: str, depth: int) -> Nodes:
        # Slurm works from left to right: "&" binds no more tightly than "|".
        nodes = term(depth)
        while (token := tokens.pop()) != end:
            if token not in ("&", ",", "|"):
                raise ValueError(token)
            nodes = nodes | term(depth) if token == "|" else nodes & term(depth)
        return nodes

    try:
        return Constraint(terms("", 0) if expression else every, counted)
    except ValueError:
        return Constraint(frozenset(), [])
