"""The Reports page: running jobs, the trend, any period, and who may narrow it."""

import re

import pytest

from tests.support.accounting import epoch, load, sacct, total
from tests.support.pages import LOGIN


def test_a_running_job_can_be_the_top_waster_as_in_the_command(story, pages):
    story.site.configure(prices={"currency": "EUR", "gpu_hour": 2})
    story.start(gpu="0%", end=epoch(0.5))
    story.start(gpu=["0%", "0%"], user="bob")
    pages.run("65m")
    page = pages.words("/reports?period=1d")
    assert "bob 1 2 0 2 0 0% 4.00 EUR ada 1 0.5 0 0.5 0 0% 1.00 EUR" in page
    assert "Of 1 ended job. With 1 running job" in page
    assert f"{total(story.site, '--running')['idle_gpu_hours']} idle, of" in page
    assert "1 idle went live on 2027-01-04." in page
    assert "Use is the share of the measured hours that was not idle." in page
    assert "Stayed idle It ended later" in page


def test_an_earlier_period_has_the_weeks_of_the_command(story, pages):
    ben = {"User": "ben", "TotalCPU": "00:00:01"}
    load(story.site, sacct(1, -1010, -1000), sacct(2, -800, -799, **ben), header=True)
    pages.run("5m")
    period = "--since", "2026-11-01", "--until", "2026-12-10"
    weeks = story.site.run("report", "--json", "--by", "week", *period).json["weeks"]
    path = "/reports?since=2026-11-01&until=2026-12-10&trend=week"
    shown = re.findall(r"(\d{4}-\d\d-\d\d)(?: in part)? \d+ (\d+) ", pages.words(path))
    assert len(weeks) == 3
    assert shown == [(it["week"], f"{it['cpu_hours']:g}") for it in weeks]
    assert "Of 1 ended job." in pages.words(f"{path}&user=ben")
    assert "No job has ended" in pages.words("/reports")


@pytest.mark.parametrize(
    "query", ["since=soon", "until=9999-12-31", "since=2027-01-02&until=2027-01-01", "trend=hour"]
)
def test_a_bad_period_is_refused(pages, query):
    pages.run("5m")
    assert pages.get(f"/reports?{query}").status_code == 400


def test_a_filter_shows_an_owner_nobody_elses_hours(story, pages):
    pages.configure(**LOGIN)
    story.start(gpu="0%", user="bob")
    pages.run("10m")
    assert "No job of yours" in pages.words("/reports?user=bob", "ada")


def test_hidden_names_cannot_be_guessed_with_a_filter(pages):
    pages.configure(hide_names=True)
    pages.run("5m")
    assert pages.get("/reports?user=ada").status_code == 400
    assert pages.get("/reports?partition=gpu").ok


def test_causes_have_the_words_of_the_list_and_the_name_of_the_command(story, pages):
    story.start(gpu="0%", cpu="0")
    pages.run("1h")
    assert "Never started work" in pages.rows()["1"]
    assert "Never started work never-started 1" in pages.words("/reports")
