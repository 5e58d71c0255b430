"""A lasting fault costs a few lines of log, with a cycle a minute."""

import logging

import pytest

from alerter.service.troubles import Troubles


@pytest.fixture
def lines(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("alerter"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("alerter"), "propagate", False)
    caplog.set_level(logging.INFO, "alerter")

    def of(causes):
        troubles = Troubles()
        for minute, why in enumerate(causes):
            failures = {"jobs": why} if why else {}
            troubles.report(failures, 60 * minute)
            troubles.clear_all_but(failures, 60 * minute)
        return caplog.messages

    return of


def test_one_at_its_start_one_an_hour_and_one_at_its_end(lines):
    causes = [f"no answer for {minute} min" for minute in range(150)]
    assert lines([*causes, ""]) == [*causes[::60], "jobs: working again"]


def test_a_cause_that_keeps_changing(lines):
    assert lines("abcdefgh") == ["a", "b", "c"]


def test_a_source_that_flaps(lines):
    assert lines(["down", ""] * 25) == ["down", "jobs: working again", "down"]
