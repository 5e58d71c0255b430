"""Repeat intervals on the wall clock, through the command that cron would run."""

from datetime import datetime, timedelta

import pytest
from freezegun import freeze_time

from tests.support.listings import record


@pytest.mark.parametrize(
    ("first", "promised"),
    [
        ("2027-03-27T12:00+01:00", "tomorrow at 13:00"),
        ("2027-10-30T12:00+02:00", "tomorrow at 11:00"),
    ],
    ids=["clocks go forward", "clocks go back"],
)
def test_a_day_is_24_hours_when_daylight_saving_time_changes(site, relay, first, promised):
    first = datetime.fromisoformat(first)
    site.list(record(1, int(first.timestamp()) - 60))
    site.configure(timezone="Europe/Oslo", mail=relay.section())
    site.rule("cpus >= 8")
    counts = []
    for hours in 0, 1, 23, 23.99, 24, 25:
        with freeze_time(first + timedelta(hours=hours), ignore=["asyncio", "selectors"]):
            assert site.run("run", "--once").status == 0
        counts.append(len(relay.mails))
    assert counts == [1, 1, 1, 1, 2, 2]
    assert promised in relay.mails[0].words
