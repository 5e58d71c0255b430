"""`alerter test`, as an admin meets it."""

import re

import pytest

from alerter.cli import main
from tests.support.servers import ROOT, free_port

pytestmark = pytest.mark.slow

IDLE = "{gpus: 1, use: {gpu.util: 0% for 2h}}"
LADDER = [{"mail": "owner"}, {"after": "30m", "cancel": True}]


@pytest.fixture
def run(site):
    # Nothing listens there, and no listing is saved: a test needs neither.
    url = f"http://127.0.0.1:{free_port()}"
    site.configure(metrics={"url": url, "database": "none", "preset": "telegraf"})
    site.rule("max(gpu.util) < 1% over 30m on any gpu")

    def run(jobs, expect="[]", more="", encoding="utf-8", newline="\n"):
        path = site.folder / "my.test.yaml"
        text = f"tests:\n  - name: mine\n    jobs: {jobs}\n    expect: {expect}\n    {more}\n"
        path.write_text(text, encoding, newline=newline)
        return site.run("test", path)

    return run


def lines(result):
    return [re.sub(r" {2,}", " | ", line.strip()) for line in result.out.splitlines()]


def test_a_notice_comes_after_the_window_and_the_sites_lag_and_nothing_is_written(run, site):
    result = run(IDLE, "{at: 32m, job: 1, rule: idle, mail: owner}")
    assert result.status == 0
    assert result.out == "ok    mine\n1 passed, 0 failed\n"
    assert {path.name for path in site.folder.iterdir()} == {"rules.yaml", "my.test.yaml"}


def test_a_failure_shows_its_place_and_expected_beside_actual(run, site):
    site.rule("max(gpu.util) < 1% over 30m", steps=LADDER)
    result = run(IDLE, "[{at: 32m, mail: owner}, {at: 45m, cancel: true}]")
    assert result.status == 1
    assert lines(result) == [
        f"FAIL | {site.folder}/my.test.yaml:2:5: mine",
        "EXPECTED | ACTUAL",
        "32 min, mail owner | 32 min, job 1, idle, mail owner",
        "! | 45 min, cancel | 1 h 4 min, job 1, idle, cancel",
        "0 passed, 1 failed",
    ]


@pytest.mark.parametrize(
    ("expect", "row"),
    [
        ("[]", "! | - | 32 min, job 1, idle, mail owner"),
        ("[{at: 32m}, {at: 32m}]", "! | 32 min, mail | -"),
        ("{at: 31m}", "! | 31 min, mail | 32 min"),
        ("{at: 33m}", "! | 33 min, mail | 32 min"),
        ("{at: 32m, job: 2}", "! | 32 min, job 2, mail | 32 min, job 1"),
        ("{at: 32m, mail: admins}", "! | 32 min, mail admins | 32 min"),
        ("{at: 32m, cancel: true}", "! | 32 min, cancel | 32 min"),
    ],
)
def test_any_difference_fails(run, expect, row):
    result = run(f"[{IDLE}, {{runs_for: 1h}}]", expect)
    assert result.status == 1
    assert any(line.startswith(row) for line in lines(result)), result.out


def test_a_gap_in_the_data_is_not_idleness(run):
    assert run('{gpus: 1, use: {gpu.util: "0% for 20m, no data for 2h"}}').status == 0


def test_a_test_can_begin_outside_the_sending_hours(run, site):
    site.configure(mail=site.settings["mail"] | {"hours": "08:00-17:00"})
    assert run(IDLE, "{at: 1h}", "begins: 2027-03-01T07:00").status == 0


def test_a_file_saved_on_windows_reads_the_same(run):
    jobs = "{GPUs: 1, Use: {GPU.util: 0 % FOR 2 hours}}"
    result = run(jobs, "{at: '0:32:00', Mail: Owner}", encoding="utf-8-sig", newline="\r\n")
    assert result.status == 0
    assert result.err == ""


@pytest.mark.parametrize(
    ("jobs", "expect", "error"),
    [
        ("{gpu: 1, runs_for: 1h}", "[]", '3:12: unknown key "gpu"'),
        ("{gpus: 1}", "[]", "3:5: say how long it runs"),
        ("{runs_for: 100d}", "[]", "3:5: a test lasts at most 62 days"),
        ("{use: {cpu.utl: 0% for 1h}}", "[]", '3:27: unknown metric "cpu.utl". Did you mean'),
        ("{use: {cpu.util: 5 for 1h}}", "[]", '3:28: "5" needs a unit'),
        ('{use: {cpu.util: "5%, 9% for 1h"}}', "[]", "3:28: each stretch but the last needs"),
        ("{use: {gpu.util: 0% for 1h}}", "[]", "3:28: the job has 0 GPU(s)"),
        (IDLE, "{at: 32m, rule: idel}", '4:29: no rule is named "idel"'),
        (IDLE, "{at: 32m, job: 7}", '4:28: no job has the id "7"'),
        (IDLE, "{mail: owner}", '4:5: "at" is missing'),
        (IDLE, "", '4:5: "expect" is missing'),
    ],
)
def test_bad_input_is_refused_with_its_place(run, site, jobs, expect, error):
    result = run(jobs, expect)
    assert result.status == 2
    assert result.out == ""
    assert result.err.startswith(f"{site.folder}/my.test.yaml:{error}")


def test_a_missing_file_is_refused(site):
    result = site.run("test", site.folder / "none.yaml")
    assert result.status == 2
    assert "none.yaml: cannot be read" in result.err


def test_the_option_overrides_the_rules_that_a_file_names(run, site):
    result = site.run("test", ROOT / "docs" / "cookbook" / "boston.test.yaml")
    assert result.status == 1
    assert "job 2, idle, mail owner" in result.out


def test_the_example_in_the_manual_passes(tmp_path, capsys):
    page = (ROOT / "docs" / "guide" / "testing-rules.md").read_text()
    rules, tests = (re.search(f"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("yaml", "yml"))
    (tmp_path / "rules.yaml").write_text(rules)
    (tmp_path / "rules.test.yaml").write_text(tests)
    assert main(["test", str(tmp_path / "rules.test.yaml")]) == 0
    assert capsys.readouterr().out in page


@pytest.mark.parametrize("begins", ["9999-12-31", "9999-12-31T23:59", "9998-12-31", "0001-01-01"])
def test_a_test_that_begins_at_the_edge_of_the_calendar_is_refused(run, begins):
    result = run(IDLE, more=f"begins: {begins}")
    assert result.status == 2
    assert f'my.test.yaml:5:13: a test cannot begin at "{begins}"' in result.err


@pytest.mark.parametrize("begins", ["1970-01-01", "8999-12-31"])
def test_a_test_can_begin_in_the_first_and_the_last_year_allowed(run, begins):
    assert run(IDLE, "{at: 32m}", f"begins: {begins}").status == 0


@pytest.mark.parametrize("until", ["9999-12-31", "9999-01-01", "9999-12-31T23:59:59-12:00"])
def test_an_exception_until_the_year_9999_holds_for_ever(run, site, until):
    site.configure(defaults={"except": {"user": "user", "until": until}})
    assert run(IDLE, more="begins: 8999-01-01").status == 0
