"""The pages about the whole cluster."""

import re

import pytest
from freezegun import freeze_time

from alerter.core.job import Node
from tests.support.pages import IDLE


@pytest.fixture
def busy(story, pages):
    story.site.rule(IDLE, **{"except": {"user": "dara"}})
    story.start(gpu="95%", cpu="8", mem="8GB", user="ada", account="vision", partition="gpu")
    story.start(gpu="0%", cpu="1", user="bob", account="vision", partition="gpu")
    story.start(gpu=["0%"] * 4, cpu="1", user="Carl", account="maths", partition="big")
    story.start(gpu=["no data"] * 8, cores=64, user="ada", account="maths", partition="big")
    story.start(gpu=["0%"] * 8, cpu="0", user="dara", account="maths", partition="big")
    story.start(cpu="2", user="bob", account="maths", partition="cpu")
    pages.run("1h")
    return pages


def test_the_most_wasteful_come_first_and_neither_silence_nor_an_exception_is_waste(busy):
    assert busy.listed() == ["3", "2", "6", "1", "4", "5"]
    assert "6 All 2 Low use 1 OK 0 Too young 1 Exempt 1 Unknown" in busy.words("/")


def test_the_list_is_filtered_and_sorted(busy):
    expected = {
        "user=bob": "26",
        "user=+carl": "3",
        "account=maths&partition=big&sort=-job": "543",
        "verdict=low&account=vision": "2",
        "verdict=unknown": "4",
        "user=nobody": "",
        "sort=user": "142635",
        "sort=-gpus": "453126",
    }
    assert {query: "".join(busy.listed(f"?{query}")) for query in expected} == expected
    for query, message in {
        "sort=usr": "Did you mean &#34;user&#34;?",
        "verdict=bad": "Choose from: ok",
        "page=0": "is not a page",
    }.items():
        reply = busy.get(f"/?{query}")
        assert reply.status_code == 400
        assert message in reply.text


def test_a_long_list_is_paged_and_its_links_keep_the_filter(story, pages):
    for number in range(120):
        story.start(cpu="8", user=("ada", "bob")[number % 2])
    pages.run("5m")
    first = pages.html("/?user=ada&sort=job")
    assert "1 to 50 of 60 jobs" in first
    following = re.search(r'rel="next" href="([^"]*)"', first)[1].replace("&amp;", "&")
    assert pages.listed(following) == [str(job) for job in range(101, 120, 2)]
    assert pages.listed("?user=ada&sort=job&page=9") == pages.listed(following)


def test_the_json_list_is_that_of_the_command(story, busy):
    with freeze_time("2027-01-04 00:55"):
        printed = story.site.run("jobs", "--json").json
    assert busy.get("/api/jobs").json() == printed
    assert printed["jobs"][0]["use"] == {"cpu_cores": 8, "mem_bytes": 2**33, "gpu_percent": 95}


def test_an_old_listing_does_not_pass_for_the_present(story, busy):
    story.down.add("slurm")
    busy.run("5m")
    reply = busy.get("/api/jobs")
    assert reply.status_code == 502
    assert "Slurm is down" in reply.json()["error"]
    assert "Jobs are shown as they were last listed." in busy.words("/")
    health = busy.words("/health")
    assert "Needs attention Slurm is down" in health
    assert "Scheduler Fails demo Answers" in health


def test_every_page_says_when_cycles_have_stopped(story, pages):
    story.now = 1_500_000_000
    pages.run("5m")
    for path in "/", "/nodes", "/reports", "/health":
        assert "so this is out of date" in pages.words(path)


def test_nodes_show_use_beside_allocation_and_the_silent_are_named(story, pages):
    story.start(gpu=["50%", "100%"], cpu="3", mem="16GB")
    story.start(cpu="2", mem="8GB")
    story.change("2", nodes=(Node("n1-0", 8, 8, 2**36),))
    story.start(cpu="8 for 10m, no data")
    story.start(gpu="no data", cpu="8", mem="1GB")
    story.start(cpu="no data", start=story.now + 54 * 60)
    pages.run("1h")
    page = pages.words("/nodes")
    assert "n1-0 Reporting 1.5 of 2 5 of 16 24 of 128 GB 2" in page
    assert "n5-0 None yet" in page
    silent = pages.words("/nodes?only=silent").partition("Use on each node")[2]
    assert re.findall(r"(n\d-0) (Silent|No GPU data)?", silent) == [
        ("n3-0", "Silent"),
        ("n4-0", "No GPU data"),
    ]


def test_the_report_has_the_hours_and_what_became_of_the_mailed_jobs(story, pages):
    story.start(gpu=["0%", "100%"], end=story.now + 3600, time_limit=5 * 3600, account="maths")
    story.start(gpu="no data", end=story.now + 7200, user="bob", account="maths")
    pages.run("3h")
    page = pages.words("/reports")
    assert "GPU-hours 1 idle, of 4 held" in page
    assert "ada 1 2 1 1 0 50% bob 1 2 \N{EN DASH} \N{EN DASH} 2 \N{EN DASH}" in page
    assert "idle 1 0 1 0 0 0 0 ≤ 8 ≤ 32" in page
    assert "maths 2 4 1 1 2 50%" in pages.words("/reports?by=account")


def test_the_report_of_a_small_history_follows_each_cycle(story, pages, monkeypatch):
    monkeypatch.setattr("alerter.web.reports._KEPT", 0)
    story.start(cpu="8", end=story.now + 300)
    pages.run("5m")
    assert "No job has ended" in pages.words("/reports")
    pages.run("5m")
    assert "Of 1 ended job." in pages.words("/reports")


def test_the_health_page_counts_verdicts_by_rule(busy):
    page = busy.words("/health")
    assert "Jobs judged 50% of 6" in page
    assert f"idle {IDLE} 2 1 0 1 1" in page
