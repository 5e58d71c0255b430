"""Chromium on the real daemon's pages, behind a login proxy, and on the demo's."""

import re
import shutil
from contextlib import contextmanager
from http.client import HTTPConnection
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler

import requests
from playwright.sync_api import expect

from tests.support.pages import IDLE, LOGIN
from tests.support.rig import Rig
from tests.support.servers import ROOT, free_port, listens, serving, wait_for

NAME = "<script>alert(1)</script> {{7*7}}"
LINES_OF_EACH_FLAG = r"""card => {
    const texts = document.createTreeWalker(card, NodeFilter.SHOW_TEXT), lines = {};
    while (texts.nextNode()) {
        for (const flag of texts.currentNode.data.matchAll(/--\S+/g)) {
            const range = new Range();
            range.setStart(texts.currentNode, flag.index);
            range.setEnd(texts.currentNode, flag.index + flag[0].length);
            lines[flag[0]] = range.getClientRects().length;
        }
    }
    return lines;
}"""


@contextmanager
def login_proxy(port):
    """Serves the site under /alerter. Whoever has the cookie `user` has logged in."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            behind, user = HTTPConnection("127.0.0.1", port), SimpleCookie(self.headers["Cookie"])
            path = self.path[len("/alerter") :] if self.path.startswith("/alerter/") else "/none"
            behind.request("GET", path, headers={"X-Remote-User": user["user"].value})
            reply = behind.getresponse()
            self.send_response_only(reply.status)
            for header in reply.getheaders():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(reply.read())
            behind.close()

    with serving(Handler) as url:
        yield url


def test_from_a_mail_to_the_job_and_on_to_the_list(tab, site, influx_server, monkeypatch):
    port = free_port()
    with login_proxy(port) as host, Rig(site, influx_server, monkeypatch) as rig:
        url = f"{host}/alerter"
        site.configure(web={"listen": port, "url": url, **LOGIN})
        rig.job("ada", name=NAME)
        rig.job("bob", 90)
        rig.job("bob", 40)
        rig.start()
        rig.mails("ada")
        rig.cycles()

        tab.context.add_cookies([{"name": "user", "value": "ada", "url": host}])
        tab.set_content(rig.relay.mails[0].body("html"))
        expect(tab.locator("body")).to_contain_text(NAME)
        tab.get_by_role("link", name="use over time").click()
        expect(tab.locator("h1")).to_have_text(f"Job 1 {NAME}")
        expect(tab.get_by_role("heading", name="GPU idle")).to_be_visible()
        tab.get_by_role("link", name="1 h", exact=True).click()
        expect(tab).to_have_url(re.compile(r"period=1h#use$"))
        plot = tab.get_by_role("figure").first
        expect(plot).to_contain_text("GPU 0 n1 idle mean 0% peak 0%")
        columns = plot.locator(".readout label")
        first, second = (columns.nth(place).locator("span") for place in (0, 1))
        expect(first).to_have_css("opacity", "0")
        columns.first.hover()
        expect(first).to_have_css("opacity", "1")
        plot.get_by_role("radio").first.focus()
        tab.keyboard.press("ArrowRight")
        expect(second).to_have_css("opacity", "1")

        jobs = tab.locator("tbody th")
        tab.get_by_role("link", name="Jobs").click()
        expect(jobs).to_have_text([f"1 {NAME}"])
        for path in "jobs/2", "api/jobs/2/metrics":
            assert tab.request.get(f"{url}/{path}").status == 404
        assert [job["name"] for job in tab.request.get(f"{url}/api/jobs").json()["jobs"]] == [NAME]

        tab.context.add_cookies([{"name": "user", "value": "root", "url": host}])
        tab.reload()
        expect(jobs).to_have_text([f"1 {NAME}", "3 job3", "2 job2"])
        tab.get_by_role("combobox", name="User").fill("bob")
        tab.keyboard.press("Enter")
        expect(jobs).to_have_text(["3 job3", "2 job2"])
        tab.get_by_role("link", name="Job", exact=True).click()
        expect(jobs).to_have_text(["2 job2", "3 job3"])
        tab.get_by_role("textbox", name="Job id").fill("3")
        tab.keyboard.press("Enter")
        expect(tab.locator("h1")).to_have_text("Job 3 job3")
        assert rig.stop() == 0
        assert rig.complaints == []


def test_the_demo_serves_pages_that_fit_a_phone_and_work_by_keyboard(tab, site):
    port, rules = free_port(), (ROOT / "alerter/demo/rules.yaml").read_text()
    site.path.write_text(f"{rules}\nweb: {{listen: {port}}}\n")
    shutil.copy(ROOT / "alerter/demo/sponsors.txt", site.folder)
    url = f"http://127.0.0.1:{port}"
    with site.daemon("demo", "--serve", site.folder) as process:
        wait_for(lambda: listens(port) and requests.get(f"{url}/healthz", timeout=60).ok, 120)
        job = re.search(r"To see its use over time:\s+(\S+)", site.log.read_text())[1]
        tab.set_viewport_size({"width": 320, "height": 600})
        for page in job, f"{url}/nodes", f"{url}/reports", f"{url}/health", url:
            assert tab.goto(page).ok
            assert tab.evaluate("document.documentElement.scrollWidth") == 320, page

        tab.keyboard.press("Tab")
        expect(tab.get_by_role("link", name="Skip to the content")).to_be_in_viewport()
        for key in "Enter", "Tab", "Tab", "Enter":
            tab.keyboard.press(key)
        expect(tab).to_have_url(re.compile(r"\?verdict=low"))
    assert process.returncode == 0


def test_no_flag_is_split_between_lines_and_a_command_is_copied_whole(tab, story, pages):
    advice = "Try --gpu-bind=closest or --ntasks-per-node=1, <b>and</b> see https://example.edu/a-b"
    story.site.rule(IDLE, advice=advice, snooze="3h", repeat="2h")
    submitted = "tres_per_job=gres/gpu:2 cpus_per_task=32 memory_per_node=65536"
    held = {"cores": 32, "time_limit": 86400, "submitted": submitted, "tasks": 1}
    story.start(gpu=["90%", "0%"], cpu="1", mem="2GB", **held)
    pages.run("35m")
    tab.goto(f"{pages.url}/jobs/1")
    card = tab.locator(".advice")
    expect(card).to_contain_text(advice)
    expect(card.get_by_role("link")).to_have_attribute("href", "https://example.edu/a-b")
    for width in range(320, 800, 12):
        tab.set_viewport_size({"width": width, "height": 800})
        lines = card.evaluate(LINES_OF_EACH_FLAG)
        assert {"--gpus=1", "--gpu-bind=closest"} <= lines.keys()
        assert set(lines.values()) == {1}, width
    edit = card.locator("code").first
    edit.click()
    assert tab.evaluate("getSelection().toString()").strip() == edit.text_content()
    assert edit.text_content() in story.relay.mails[0].words
