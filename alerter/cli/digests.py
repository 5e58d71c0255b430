"""Digests, as `dry-run` and a replay show them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from alerter.cli import mails
from alerter.cli.output import say, table
from alerter.config.site import Config
from alerter.core.digests.due import DigestResult, mails_of
from alerter.core.json_fields import iso
from alerter.core.policy import titled
from alerter.core.text import counted

_MOST_USERS = 20


def if_due_json(results: Sequence[DigestResult], config: Config) -> dict[str, Any]:
    """Each digest as if it were due at that moment."""
    zone = config.timezone
    return {
        it.digest.name: {
            "shadow": it.digest.shadow,
            "next": iso(it.digest.following(it.until, zone), zone),
            "since": iso(it.since, zone),
            "users": [
                {"user": user, "verdict": verdict, "reason": reason}
                for user, (verdict, reason) in it.verdicts.items()
            ],
            "mails": mails.mails_json(
                ((it.until, mail) for mail in mails_of([it], config.policy, it.until)), config
            ),
        }
        for it in results
    }


def show_if_due(digests: dict[str, Any]) -> None:
    for name, digest in digests.items():
        counts = Counter(each["verdict"] for each in digest["users"])
        found = ", ".join(f"{counts[verdict]} {verdict}" for verdict in ("low", "ok", "unknown"))
        say(
            "",
            f"Digest {titled(name, digest['shadow'])} is next due at {digest['next']}.",
            f"If it were due now: {counted(len(digest['users']), 'user')} ({found}), "
            f"{counted(len(digest['mails']), 'mail')}.",
        )
        shown = [each for each in digest["users"] if each["verdict"] != "ok"]
        shown.sort(key=lambda each: each["verdict"] != "low")
        if shown:
            table(
                ["USER", "VERDICT", "FOUND"], ([*it.values()] for it in shown[:_MOST_USERS]), "  "
            )


def replayed(results: Sequence[DigestResult], config: Config) -> dict[str, Any]:
    found = {}
    for name, digest in config.policy.digests.items():
        own = [each for each in results if each.digest.name == name]
        users = Counter(letter.user for each in own for letter in each.letters)
        found[name] = {"shadow": digest.shadow, "due": len(own), "users": dict(users.most_common())}
    return found


def show_replayed(digests: dict[str, Any]) -> None:
    def row(name: str, digest: dict[str, Any]) -> list[object]:
        letters = f"{sum(digest['users'].values())}{' in shadow' if digest['shadow'] else ''}"
        return [name, digest["due"], letters, len(digest["users"])]

    if digests:
        say()
        table(["DIGEST", ">TIMES DUE", ">MAILS", ">USERS"], (row(*it) for it in digests.items()))
