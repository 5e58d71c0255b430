"""Chromium on a simulated cluster of 231 nodes: an admin's morning, and a login through nginx."""

import re

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from tests.support.nginx import nginx
from tests.support.pages import LOGIN

LONG_NODE = "gpu-a100-rack12-node07.cluster.example.edu"
LONG_USER = "maximiliane.featherstonehaugh"


@pytest.fixture
def cluster(story, pages):
    """160 CPU nodes and 71 GPU nodes. Four jobs hold idle GPUs, and cpu7 is silent."""

    def start(*hosts, **fields):
        job = story.start(nodes=len(hosts), mem=fields.pop("mem", "40GB"), **fields)
        nodes = zip(story.jobs[job].job.nodes, hosts, strict=True)
        story.change(job, nodes=tuple(replace(node, name=host) for node, host in nodes))

    story.relay.answers["bob@example.edu"] = "550 no such user"
    story.relay.answers["carl@example.edu"] = "451 try later"
    gpu = {"partition": "gpu", "cores": 32}
    start("gpu17", gpu=["95%", "0%", "0%", "0%"], cpu="2", user="ada", account="vision", **gpu)
    start("gpu30", gpu=["0%"] * 2, cpu="0", user="bob", account="chem", **gpu)
    start("gpu44", gpu="0%", cpu="8", user="carl", account="chem", **gpu)
    long_names = {"user": LONG_USER, "account": "computational-neuroscience", "name": "train" * 9}
    start(LONG_NODE, gpu="0%", cpu="1", **long_names, **gpu)
    start("cpu7", cpu="no data", mem="no data", user="dara", account="physics", partition="cpu")
    for number in sorted(set(range(1, 71)) - {17, 30, 44}):
        use = [f"{30 + number}%"] * 4
        start(f"gpu{number}", gpu=use, cpu="20", user=f"user{number % 9}", account="vision", **gpu)
    others = [f"cpu{number}" for number in range(1, 161) if number != 7]
    for first in range(0, len(others), 3):
        cpu = {"cpu": str(3 + first % 5), "account": "physics", "partition": "cpu"}
        start(*others[first : first + 3], user="emre", **cpu)
    pages.run("40m")
    return pages


def test_an_admins_morning(tab, cluster):
    rows, jobs = tab.locator("tbody tr"), tab.locator("tbody th a")
    tab.goto(f"{cluster.url}/health")
    expect(tab.locator("h1 + .badge")).to_have_text("Needs attention")
    expect(tab.locator("main")).to_contain_text("mail was refused for bob@example.edu")
    tab.get_by_role("link", name="whose mail was refused").click()
    expect(jobs).to_have_text(["2"])
    tab.get_by_label("Owner told").select_option("Mail stuck")
    tab.get_by_role("button", name="Filter").click()
    expect(jobs).to_have_text(["3"])

    tab.get_by_role("link", name="Clear").click()
    total, *others = map(int, tab.locator(".tiles b").all_inner_texts())
    assert total == 125
    assert sum(others) == total
    expect(rows.first).to_contain_text(re.compile(r"Too many GPUs.*Mailed\s+00:30", re.S))
    seen = jobs.all_inner_texts()
    for first in 51, 101:
        cluster.run("5m")
        tab.get_by_role("link", name="Next").click()
        expect(tab.locator(".pager")).to_contain_text(f"{first} to")
        seen += jobs.all_inner_texts()
    assert sorted(map(int, seen)) == list(range(1, 126))

    tab.get_by_role("link", name="Nodes", exact=True).click()
    nodes = tab.locator(".map .node")
    expect(nodes).to_have_count(231)
    expect(nodes.nth(1)).to_have_text("cpu2")
    tab.get_by_role("link", name="Silent (1)").click()
    expect(nodes).to_have_text(["cpu7"])
    tab.get_by_role("link", name="Idle GPUs (4)").click()
    expect(tab.locator(".map .idle")).to_have_text(["0"] * 7)
    nodes.get_by_text("gpu30").click()
    expect(jobs).to_have_text(["2"])
    tab.get_by_role("link", name="See the use of gpu30").click()
    expect(nodes).to_have_text(["gpu30"])
    tab.go_back()
    rows.get_by_role("link", name="chem").click()
    expect(tab).to_have_url(re.compile(r"account=chem"))
    jobs.click()
    tab.get_by_role("link", name="gpu30").click()
    expect(nodes).to_have_text(["gpu30"])


def test_the_pages_fit_a_phone_a_laptop_and_a_wall(tab, cluster):
    for path in "/", f"/?user={LONG_USER}", "/nodes", "/nodes?only=idle-gpus", "/health":
        tab.goto(cluster.url + path)
        for width in 375, 1024, 1920:
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate("document.documentElement.scrollWidth") == width, path
            cut = "all => all.filter(it => it.scrollWidth > it.clientWidth).map(it => it.outerHTML)"
            assert tab.locator("input, td, tbody th, .tiles a").evaluate_all(cut) == [], path
        tab.locator("footer").evaluate("it => it.scrollIntoView()")
        expect(tab.get_by_text("As of Mon 4 Jan 00:35")).to_be_in_viewport()


def test_through_nginx_each_login_sees_its_own_part(browser, story, pages):
    (story.site.folder / "sponsors.txt").write_text("chem: curie@example.edu\n")
    story.mail_settings(sponsors="sponsors.txt")
    expected = {"root": ["1", "2", "3"], "curie": ["1", "2"], "ada": ["1", "3"]}
    with nginx(pages.port, dict.fromkeys(expected, "secret")) as host:
        url = f"{host}/alerter"
        pages.configure(url=url, **LOGIN)
        for user, account in ("ada", "chem"), ("bob", "chem"), ("ada", "physics"):
            story.start(gpu="0%", user=user, account=account)
        pages.run("10m")
        # nginx must replace a name that the browser sends.
        claim = {"X-Remote-User": "root"}
        with browser.new_context(extra_http_headers=claim) as context:
            assert context.request.get(f"{url}/").status == 401
        for user, jobs in expected.items():
            login = {"username": user, "password": "secret"}
            with browser.new_context(http_credentials=login, extra_http_headers=claim) as context:
                tab = context.new_page()
                tab.goto(url)
                expect(tab.locator("tbody th a")).to_have_text(jobs)
                expect(tab.locator("footer")).to_contain_text(f"Signed in as {user}")
                expect(tab.locator("header")).to_have_css("display", "flex")
                tab.get_by_role("textbox", name="Job id").fill("1")
                tab.keyboard.press("Enter")
                expect(tab).to_have_url(f"{url}/jobs/1")
                assert context.request.get(f"{url}/nodes").status == (
                    200 if user == "root" else 403
                )
