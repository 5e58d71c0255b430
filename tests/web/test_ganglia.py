"""A job's page on a source that has no past."""

from freezegun import freeze_time

from tests.support.metrics.ganglia import gmond


def test_the_page_draws_what_the_daemon_kept_and_asks_nobody(story, pages, tmp_path):
    story.site.rule("mean(gpu.util) < 10% over 5m")
    story.start(gpu="no data")
    with freeze_time("2027-01-04", ignore=["alerter.web", "waitress"]) as clock:
        with gmond(tmp_path) as ganglia:
            ganglia.tell("n1-0", gpu0_util=40)
            story.site.configure(every="1m", metrics=ganglia.source())
            for _ in range(4):
                pages.run("1m")
                clock.tick(60)
        assert pages.metrics(1)[1]["gpu.util", "n1-0", 0] == [40] * 3
