"""Digests, as `dry-run` and a replay show them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from alerter.cli import mails
from alerter.cli.output import say, table
from alerter.config.site import Config
from alerter.core.digest import By
from alerter.core.digests.due import DigestResult, mails_of
from alerter.core.json_fields import iso
from alerter.core.policy import titled
from alerter.core.text import counted

_MOST_ROWS = 20


def if_due_json(results: Sequence[DigestResult], config: Config) -> dict[str, Any]:
    """Each digest as if it were due at that moment."""
    zone = config.timezone
    return {
        it.digest.name: {
            "shadow": it.digest.shadow,
            "by": it.digest.by,
            "next": iso(it.digest.following(it.due, zone), zone),
            "since": iso(it.since, zone),
            "until": iso(it.until, zone),
            "users": _verdicts(it, By.USER),
            "accounts": _verdicts(it, By.ACCOUNT),
            "mails": mails.mails_json(
                ((it.due, mail) for mail in mails_of([it], config.policy, it.due)), config
            ),
        }
        for it in results
    }


def _verdicts(result: DigestResult, by: By) -> list[dict[str, str]]:
    found = result.verdicts if result.digest.by is by else {}
    return [{by: name, "verdict": verdict, "reason": why} for name, (verdict, why) in found.items()]


def show_if_due(digests: dict[str, Any]) -> None:
    """Prints what `if_due_json` returned."""
    for name, digest in digests.items():
        judged = digest["users"] + digest["accounts"]
        counts = Counter(each["verdict"] for each in judged)
        found = ", ".join(f"{counts[verdict]} {verdict}" for verdict in ("low", "ok", "unknown"))
        say(
            "",
            f"Digest {titled(name, digest['shadow'])} is next due at {digest['next']}.",
            f"If it were due now: {counted(len(judged), digest['by'])} ({found}), "
            f"{counted(len(digest['mails']), 'mail')}.",
        )
        shown = [each for each in judged if each["verdict"] != "ok"]
        shown.sort(key=lambda each: each["verdict"] != "low")
        if shown:
            header = [digest["by"].upper(), "VERDICT", "FOUND"]
            table(header, ([*it.values()] for it in shown[:_MOST_ROWS]), "  ")


def replayed(results: Sequence[DigestResult], config: Config) -> dict[str, Any]:
    """How often each digest was due in a replay, and how often it told of each user or account."""
    found: dict[str, Any] = {}
    for name, digest in config.policy.digests.items():
        own = [each for each in results if each.digest.name == name]
        told = Counter(letter.subject for each in own for letter in each.letters)
        found[name] = {"shadow": digest.shadow, "due": len(own), "users": {}}
        found[name]["accounts" if digest.by is By.ACCOUNT else "users"] = dict(told.most_common())
    return found


def show_replayed(digests: dict[str, Any]) -> None:
    """Prints what `replayed` returned."""

    def row(name: str, digest: dict[str, Any]) -> list[object]:
        told = digest.get("accounts", digest["users"])
        letters = f"{sum(told.values())}{' in shadow' if digest['shadow'] else ''}"
        names = counted(len(told), "account" if "accounts" in digest else "user")
        return [name, digest["due"], letters, names]

    if digests:
        say()
        table(["DIGEST", ">TIMES DUE", ">MAILS", "ABOUT"], (row(*it) for it in digests.items()))
