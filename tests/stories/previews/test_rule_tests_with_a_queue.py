"""`waiting:` in a file for `alerter test`."""

import pytest

from tests.support.servers import free_port

pytestmark = pytest.mark.slow

JOB = "{user: ada, node: g1, gpus: 1, gpu_model: a100, use: {gpu.util: 0% for 2h}}"
MAIL = "{at: 32m, mail: owner}"


@pytest.fixture
def run(site):
    url = f"http://127.0.0.1:{free_port()}"
    site.configure(metrics={"url": url, "database": "none", "preset": "telegraf"})
    steps = [{"mail": "owner"}, {"after": "30m", "cancel": True, "when": "waiting_gpus >= 1"}]
    site.rule("max(gpu.util) < 1% over 30m", steps=steps)

    def run(waiting, expect=MAIL, job=JOB):
        path = site.folder / "my.test.yaml"
        path.write_text(f"tests: {{name: a, jobs: {job}, waiting: {waiting}, expect: [{expect}]}}")
        return site.run("test", path)

    return run


def test_the_cancel_comes_once_somebody_waits(run):
    result = run("{gpus: 1, gpu_model: A100, from: 90m}", f"{MAIL}, {{at: 90m, cancel: true}}")
    assert result.status == 0, result.out + result.err


@pytest.mark.parametrize(
    "waiting",
    [
        "[]",
        "{gpus: 1, user: ada}",
        "{gpus: 1, until: 50m}",
        "{gpus: 1, node: g2}",
        "{gpus: 1, gpu_model: v100}",
        "{count: 5}",
    ],
)
def test_jobs_that_a_cancel_would_not_help_bring_none(run, waiting):
    result = run(waiting)
    assert result.status == 0, result.out + result.err


@pytest.mark.parametrize(
    ("waiting", "error"),
    [
        ("{from: 1h, until: 1h}", '"until" must be later than "from"'),
        ("{gpu_model: a100}", '"gpu_model" needs "gpus"'),
        ("{node: g1}", "no job names its nodes"),
        ("{form: 1h}", 'Did you mean "from"?'),
    ],
)
def test_a_mistake_in_the_queue_is_named(run, waiting, error):
    result = run(waiting, job="{runs_for: 1h}")
    assert result.status == 2
    assert error in result.err
