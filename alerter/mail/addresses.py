"""From roles to addresses, and from an account to the name that it is greeted by."""

import pwd
import re
from dataclasses import dataclass, field

from alerter import process
from alerter.config.addressmap import AddressMap, load_map
from alerter.config.addresstable import Kind
from alerter.config.fields import ADDRESS
from alerter.config.mail import MailSection
from alerter.core.errors import Failure, Refusal
from alerter.core.memory.mail import DigestMail, Mail
from alerter.core.policy import ADMINS, OWNER, SPONSOR
from alerter.core.text import plain


@dataclass
class Recipients:
    """The addresses that one mail goes to, and the people for whom none was found."""

    owner: str = ""
    addresses: list[str] = field(default_factory=list)
    unknown: dict[str, str] = field(default_factory=dict)  # who has no address, and why
    postponed: dict[str, str] = field(default_factory=dict)  # whose lookup failed, and why


class AddressBook:
    """Looks up addresses. It lasts for one round of mail, so an edited map needs no reload."""

    def __init__(self, section: MailSection) -> None:
        self.section = section
        self._maps: dict[Kind, AddressMap] = {}
        self._answers: dict[str, str] = {}
        self._hung: Failure | None = None

    def recipients(self, mail: Mail) -> Recipients:
        """Looks up every role that the mail is addressed to."""
        found = Recipients()
        for role in mail.to:
            who = {OWNER: f"user {mail.user}", SPONSOR: f"the sponsor of {mail.account}"}.get(role)
            try:
                addresses = self._of(role, mail)
            except Failure as failure:
                found.postponed[who or role] = str(failure)
                addresses = []
            else:
                if not addresses and (role != SPONSOR or not _is_copy_for_sponsor(mail)):
                    found.unknown[who or role] = "no address is known"
            if role == OWNER:
                found.owner = addresses[0] if addresses else who or role
            found.addresses += (each for each in addresses if each not in found.addresses)
        return found

    def _of(self, role: str, mail: Mail) -> list[str]:
        if role == OWNER:
            return self.owner(mail.user, mail.mail_user)
        if role == SPONSOR:
            return self._mapped("account", mail.account)
        return list(self.section.admins) if role == ADMINS else [role]

    def owner(self, user: str, mail_user: str = "") -> list[str]:
        """Returns a user's addresses: the job's own, or by the map, the command or the domain.

        Raises Failure if the map or the command does not work.
        """
        section = self.section
        if section.job_address and ADDRESS.fullmatch(mail_user) and "%" not in mail_user:
            domain = mail_user.partition("@")[2].lower()
            allowed = filter(None, (section.domain, *section.job_domains))
            if any(f".{domain}".endswith(f".{each}") for each in allowed):
                return [mail_user]
        if mapped := self._mapped("user", user):
            return mapped
        if section.command and (answer := self._ask(user)):
            return [answer]
        # Where user names include the domain, as in ada@example.edu, the name is the address.
        guess = user if user.lower().endswith(f"@{section.domain}") else f"{user}@{section.domain}"
        return [guess] if section.domain and ADDRESS.fullmatch(guess) else []

    def _mapped(self, kind: Kind, name: str) -> list[str]:
        """Looks a name up in its map. A line with a mistake fails only the names on that line."""
        if not (path := self.section.map if kind == "user" else self.section.sponsors):
            return []
        try:
            if kind not in self._maps:
                self._maps[kind] = load_map(path, kind)
        except Refusal as refusal:
            raise Failure(str(refusal).splitlines()[0]) from None
        if problem := self._maps[kind].doubted.get(name.lower()):
            raise Failure(str(problem))
        return self._maps[kind].addresses.get(name.lower(), [])

    def _ask(self, user: str) -> str:
        # Any other name could be read as an option, or as part of an LDAP filter.
        if not re.fullmatch(r"\w[\w.@$-]*", user):
            return ""
        if user not in self._answers:
            self._answers[user] = self._run(user)
        return self._answers[user]

    def _run(self, user: str) -> str:
        if self._hung:
            raise self._hung
        command = [word.replace("{user}", user) for word in self.section.command]
        command += [user] if command == self.section.command else []
        try:
            printed = b"".join(process.output(command, self.section.timeout))
        except process.TimedOut as failure:
            self._hung = failure  # so that one round of mail waits for it only once
            raise
        except process.BadExit as failure:
            # What a site's own command says may name its login, so only the status is passed on.
            raise Failure(f"{command[0]} failed with status {failure.status}") from None
        lines = printed.decode(errors="replace").splitlines()
        answers = (line.removeprefix("mail:").strip() for line in lines)
        return next(filter(ADDRESS.fullmatch, answers), "")


def _is_copy_for_sponsor(mail: Mail) -> bool:
    """Whether others are told the same, so that an account with no sponsor is no fault."""
    is_part = isinstance(mail, DigestMail) and all(letter.copy for letter in mail.data.letters)
    return is_part or len(mail.to) > 1


def first_name(user: str) -> str:
    """Returns the given name in the account's full name, or else the account's own name."""
    try:
        full, *rest = pwd.getpwnam(user).pw_gecos.split(",")
    except (KeyError, ValueError):
        return plain(user)
    # "Lovelace, Ada" has a space after its comma, and the office number that may follow has none.
    given = rest[0] if rest and re.match(r" [^\W\d]", rest[0]) else full
    words = plain(given.replace("&", user.capitalize())).split()
    return next((word for word in words if not word.endswith(".")), plain(user))
