"""Who sees what, and the server itself."""

import socket

import pytest
import requests

from alerter.core.errors import Failure
from tests.support.accounting import load, sacct
from tests.support.pages import IDLE, LOGIN

pytestmark = pytest.mark.slow

EVERYWHERE = ["/", "/nodes", "/reports", "/health", "/api/jobs"]
EVERYWHERE += [path for n in "123456" for path in (f"/jobs/{n}", f"/api/jobs/{n}/metrics")]


def two_owners(story, pages, **web):
    """Jobs 1 and 2 run, 3 and 4 have ended, and 5 and 6 are only in accounting. The odd ones are
    adele's."""
    pages.configure(**web)
    hers = sacct(5, -2, -1, User="adele", JobName="her-work", Account="her-lab")
    his = sacct(6, -2, -1, User="boris", JobName="his-work", Account="his-lab")
    load(story.site, hers, his, header=True)
    for end in None, story.now + 3000:
        story.start(gpu="0%", user="adele", name="her-work", account="her-lab", end=end)
        story.start(gpu="0%", user="boris", name="his-work", account="his-lab", end=end)
    pages.run("70m")


def test_an_owner_sees_nothing_of_anothers_jobs(story, pages):
    two_owners(story, pages, **LOGIN)
    replies = {path: pages.get(path, "adele") for path in EVERYWHERE}
    assert {path: it.status_code for path, it in replies.items() if not it.ok} == {
        **dict.fromkeys(["/nodes", "/health"], 403),
        **{path: 404 for n in "246" for path in (f"/jobs/{n}", f"/api/jobs/{n}/metrics")},
    }
    seen = "".join(reply.text for reply in replies.values())
    assert [word in seen for word in ("her-work", "boris", "his-")] == [True, False, False]
    assert pages.get("/jobs/9", "adele").text.replace("&#34;9", "&#34;2") == replies["/jobs/2"].text
    assert pages.listed("?user=boris", "adele") == pages.listed("", "Adele") == []
    assert "Of 2 ended jobs." in pages.words("/reports", "adele")
    assert pages.get("/reports?by=account", "adele").status_code == 400


def test_an_admin_sees_all_and_the_next_owner_still_does_not(story, pages):
    two_owners(story, pages, **LOGIN)
    assert all(pages.get(path, "root").ok for path in EVERYWHERE)
    for viewer, jobs in ("root", ["1", "2"]), ("boris", ["2"]), ("boris, root", []):
        assert [job["id"] for job in pages.get("/api/jobs", viewer).json()["jobs"]] == jobs


@pytest.mark.parametrize(
    ("proxy", "headers"),
    [
        ("127.0.0.2", {"X-Remote-User": "root", "X-Forwarded-For": "127.0.0.2"}),
        ("127.0.0.1", {}),
        ("127.0.0.1", {"X_Remote_User": "root"}),
    ],
)
def test_the_header_is_believed_only_from_the_proxy(story, pages, proxy, headers):
    two_owners(story, pages, **LOGIN | {"proxy": proxy})
    assert {pages.get(path, **headers).status_code for path in EVERYWHERE} == {403}
    assert pages.get("/metrics").ok


def test_a_public_screen_shows_no_name(story, pages):
    story.relay.answers["boris@example.edu"] = "550 no boris here"
    story.site.rule(IDLE, **{"except": {"user": "carla", "reason": "her thesis"}})
    story.start(gpu="0%", user="carla", comment="thesis")
    two_owners(story, pages, hide_names=True)
    replies = [pages.get(path) for path in EVERYWHERE]
    assert all(reply.ok for reply in replies)
    seen = "".join(reply.text for reply in replies)
    names = "adele", "boris", "carla", "thesis", "-work", "her-lab", "his-lab"
    assert [name for name in names if name in seen] == []
    assert pages.listed("?verdict=low") == ["2", "3"]
    for guess in "/?user=adele", "/?sort=user", "/?account=her-lab", "/reports?by=user":
        assert pages.get(guess).status_code == 400


def test_a_shadow_rule_accuses_nobody(story, pages):
    story.site.rule(IDLE, shadow=True)
    two_owners(story, pages, **LOGIN)
    assert pages.listed("?verdict=low", "root") == []
    assert "Would have mailed" in pages.words("/jobs/1", "root")
    own = pages.words("/jobs/1", "adele")
    assert "No rule applies to this job. Notices Nobody has been mailed" in own


def test_a_page_on_loopback_is_not_served_under_a_strangers_name(story, pages):
    pages.configure(url="https://hpc.example.edu/alerter")
    pages.run("5m")
    hosts = "localhost:1", "[::1]:1", "hpc.example.edu", "other.example"
    assert [pages.get("/", Host=host).status_code for host in hosts] == [200, 200, 200, 400]


def test_no_request_changes_anything(story, pages):
    two_owners(story, pages)
    before = {path: path.read_bytes() for path in story.site.folder.iterdir()}
    for path in EVERYWHERE:
        assert pages.get(path).ok
        assert requests.post(pages.url + path, timeout=60).status_code == 405
    assert {path: path.read_bytes() for path in story.site.folder.iterdir()} == before


@pytest.mark.parametrize(
    ("web", "complaint"),
    [
        ({"listen": "0.0.0.0:9750"}, "to anyone who can reach the port"),
        ({"listen": "[::]:9750"}, "to anyone who can reach the port"),
        ({"listen": "login1:9750"}, "to anyone who can reach the port"),
        ({"listen": "0.0.0.0:9750", "public": True}, ""),
        ({"listen": "0.0.0.0:9750", "hide_names": True}, ""),
        ({"listen": "0.0.0.0:9750", **LOGIN}, ""),
        ({"listen": "[::1]:9750"}, ""),
        ({"viewer_header": "X-Remote-User"}, 'set "proxy"'),
        (LOGIN | {"proxy": "0.0.0.0/0"}, "anyone could claim any name"),
        (LOGIN | {"proxy": "nginx"}, "is not an IP address"),
        (LOGIN | {"viewer_header": "REMOTE_USER"}, "write one like X-Remote-User"),
        ({"admins": "root"}, 'no effect without "viewer_header"'),
    ],
)
def test_check_refuses_settings_that_would_show_too_much(site, web, complaint):
    site.configure(web=web)
    result = site.run("check")
    assert result.status == (2 if complaint else 0)
    assert complaint in result.err


def test_until_the_first_cycle_the_pages_say_so(pages):
    pages.start()
    for path in "/", "/api/jobs", "/healthz":
        reply = pages.get(path)
        assert reply.status_code == 503
        assert "cycle has" in reply.text


def test_without_the_extra_only_monitoring_is_served(pages, monkeypatch):
    monkeypatch.setattr("alerter.web.server.find_spec", lambda name: None)
    pages.run("5m")
    assert "alerter_cycles_total" in pages.html("/metrics")
    reply = pages.get("/jobs/1")
    assert reply.status_code == 501
    assert 'the "web" extra' in reply.text
    result = pages.story.site.run("demo", "--serve", pages.story.site.folder / "demo")
    assert result.status == 2
    assert 'the "web" extra' in result.err


def test_a_port_in_use_is_named(pages):
    taken = socket.create_server(("127.0.0.1", pages.port))
    with taken, pytest.raises(Failure, match=f"127.0.0.1:{pages.port}: Address already in use"):
        pages.start()
