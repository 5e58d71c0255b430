"""Who is looking, and what they may see."""

from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from msgspec.structs import replace
from werkzeug import Request
from werkzeug.exceptions import BadRequest, Forbidden

from alerter.config.fields import ADDRESS
from alerter.config.web import WebSection
from alerter.core.job import Job

NAMING = ("user", "name", "account")  # an account is often named after a person


@dataclass(frozen=True)
class Viewer:
    """The person who asks for a page."""

    name: str = ""  # where there is a login
    admin: bool = False
    sees_names: bool = False
    accounts: frozenset[str] = frozenset()  # those that the viewer sponsors, in lower case

    @property
    def sees_all(self) -> bool:
        """Whether to show the site's own texts too: reasons for exceptions, and error replies."""
        return self.admin and self.sees_names

    @property
    def sees_others(self) -> bool:
        """Whether the viewer is shown the names of other users."""
        return self.sees_names and (self.admin or bool(self.accounts))

    def sponsors(self, account: str) -> bool:
        """Whether the viewer is that account's sponsor."""
        return account.lower() in self.accounts

    def may_see(self, job: Job) -> bool:
        """Whether the viewer is an admin, the job's owner, or the sponsor of its account."""
        return self.admin or job.user == self.name or self.sponsors(job.account)

    def shown(self, job: Job) -> Job:
        """The job, without its names where they are hidden."""
        return job if self.sees_names else replace(job, **dict.fromkeys(NAMING, ""))

    def told(self, text: str) -> str:
        """The text, without mail addresses where names are hidden."""
        return text if self.sees_names else ADDRESS.sub("an address", text)

    def of_failure(self, why: str, what: str) -> str:
        """A failure in words. Only admins get its cause, which may quote the site's servers."""
        return f"{what} failed: {why}" if self.sees_all else f"{what} does not answer."


def identify(request: Request, web: WebSection) -> Viewer:
    """Who sends this request. Raises an HTTP error for one that may see nothing."""
    if web.on_loopback and not _is_ours(request.headers.get("Host", "localhost"), web):
        # Else any site that a local browser opens could point its own name here, and read us.
        raise BadRequest('This host name is not the site\'s. Behind a proxy, set "web.url".')
    if not web.viewer_header:
        return Viewer(admin=True, sees_names=not web.hide_names)
    peer = ip_address(request.environ["REMOTE_ADDR"])
    name = request.headers.get(web.viewer_header, "").encode("latin-1").decode(errors="replace")
    if not name or not any(peer in network for network in web.proxy):
        raise Forbidden("These pages are open only through the site's login.")
    return Viewer(name, name in web.admins, not web.hide_names)


def _is_ours(header: str, web: WebSection) -> bool:
    try:
        host = urlsplit(f"//{header}").hostname or ""
        return host in ("localhost", urlsplit(web.url).hostname) or bool(ip_address(host))
    except ValueError:
        return False
