"""What the admin on duty reads on the Jobs, Nodes and Health pages, and in `status`."""

import re
from html import unescape

import pytest
from freezegun import freeze_time
from msgspec.structs import replace

from alerter.core.job import Gpu, Node
from alerter.state import notes
from alerter.state.state import State
from tests.support.hook import Hook
from tests.support.pages import IDLE, LOGIN

pytestmark = pytest.mark.slow


def on(story, job, *names):
    """Moves a job to these nodes."""
    nodes = zip(story.jobs[job].job.nodes, names, strict=True)
    story.change(job, nodes=tuple(replace(node, name=name) for node, name in nodes))
    return job


def tiles(pages, path="/", viewer=None):
    found = re.findall(r'<b>(\d+)</b> <span class="badge \w+">([^<]*)', pages.html(path, viewer))
    return {label: int(count) for count, label in found}


def cells(pages, query=""):
    """The map: the levels of each node's cells."""
    nodes = re.findall(r'class="node">(.*?)</span>(.*?)</a>', pages.html(f"/nodes{query}"), re.S)
    return {name: re.findall(r'class="cell (\w+)"', rest) for name, rest in nodes}


def status(story, *flags):
    with freeze_time(f"2027-01-04 {story.clock}"):
        return story.site.run("status", *flags)


def test_a_row_says_what_became_of_its_mail(story, pages):
    story.relay.answers["bob@example.edu"] = "550 no such user"
    story.relay.answers["carl@example.edu"] = "451 try later"
    for user in "ada", "bob", "carl":
        story.start(gpu="0%", cpu="0", user=user)
    story.start(gpu="90%", user="dara")
    pages.run("1h")
    rows = pages.rows()
    assert "Low use Never started work rule idle Mailed 00:30" in rows["1"]
    assert "Never started work rule idle Mail refused 00:30" in rows["2"]
    assert "Never started work rule idle Mail stuck since 00:30" in rows["3"]
    assert "Mail" not in rows["4"]
    for told, job in ("mailed", "1"), ("refused", "2"), ("stuck", "3"):
        assert pages.listed(f"?told={told}") == [job]


def test_a_mail_that_may_not_go_yet_says_why(story, pages):
    story.mail_settings(at_most_every="1d")
    story.start(gpu="0%")
    story.start(gpu="90% for 10m, 0%")
    pages.run("1h")
    assert "Mail held its owner gets at most one mail in 24 h" in pages.rows()["2"]


def test_a_mail_to_the_admins_has_not_told_the_owner(story, pages):
    story.site.rule(IDLE, steps=[{"mail": "admins"}])
    story.start(gpu="0%")
    pages.run("1h")
    assert "Others mailed 00:30" in pages.rows()["1"]
    assert pages.listed("?told=mailed") == []


def test_a_post_to_a_channel_is_no_mail_and_has_its_cause(story, pages):
    with Hook() as hook:
        story.site.configure(channels={"tickets": {"webhook": hook.url}})
        story.site.rule(IDLE, steps=[{"notify": "tickets"}])
        story.start(gpu="0%", cpu="0")
        pages.run("40m")
    assert "Never started work rule idle Sent to a channel 00:30" in pages.rows()["1"]


def test_a_task_is_told_with_its_array(story, pages):
    story.start(gpu="0%", array="1", label="1_0")
    story.start(gpu="90% for 10m, 0%", array="1", label="1_1")
    pages.run("1h")
    assert "Mailed 00:30, for its array" in pages.rows()["1_1"]


def test_a_job_that_works_again_was_told_and_has_no_cause(story, pages):
    story.start(gpu="0% for 40m, 90%", cpu="0")
    pages.run("1h")
    assert pages.rows()["1"].startswith("1 OK Mailed 00:30")


def test_idle_hours_count_only_what_was_measured(story, pages):
    story.start(gpu=["0%", "50%"], cpu="2")
    story.start(gpu="0% for 1h, no data")
    story.start(gpu="no data")
    shared = story.start(gpu="0%", cpu="12")
    story.change(shared, nodes=(Node("n", 8, 8, gpus=(Gpu(0, kind="share"),)),))
    pages.run("125m")
    rows = pages.rows()
    assert "3 GPU-h 12 core-h" in rows["1"]
    assert " 1 GPU-h" in rows["2"]
    assert "-h" not in rows["3"]
    assert "GPU-h" not in rows["4"]
    assert " 0 core-h" in rows["4"]


def test_shadow_verdicts_are_shown_as_such_and_all_counts_agree(story, pages):
    story.site.rule(IDLE, shadow=True)
    pages.configure(**LOGIN)
    for gpu in "0%", "0%", "90%", "no data", None:
        story.start(gpu=gpu, cpu="0")
    pages.run("1h")
    expected = {"Low use": 0, "Low in shadow": 2, "OK": 1, "Too young": 0, "Exempt": 0}
    expected |= {"Unknown": 1, "No rule": 1}
    assert tiles(pages, "/", "root") == {"All": 5} | expected
    assert tiles(pages, "/health", "root") == expected
    assert pages.listed("?verdict=shadow", "root") == ["1", "2"]
    assert pages.listed("?verdict=none", "root") == ["5"]
    rows = pages.rows("", "root")
    assert "Low in shadow Never started work rule idle Would have mailed 00:30" in rows["1"]
    assert "OK by a shadow rule" in rows["3"]
    printed = status(story).out
    assert "2 low, 1 ok, 0 young, 0 exempt, 1 unknown, 1 under no rule" in printed
    assert "Shadow      idle: counted under Jobs, but nobody is mailed" in printed

    assert tiles(pages, "/", "ada")["No rule"] == 5
    assert not re.search("shadow|Would have|Never started", pages.html("/", "ada"))
    assert pages.listed("?told=shadow", "ada") == []
    assert pages.listed("?verdict=shadow", "ada") == []


def test_a_filter_takes_a_whole_name_or_else_a_part(story, pages):
    on(story, story.start(user="ada"), "gpu1")
    on(story, story.start(user="adam", nodes=2), "gpu10", "gpu1")
    on(story, story.start(user="bob"), "gpu10")
    pages.run("5m")
    assert pages.listed("?user=ada") == ["1"]
    assert pages.listed("?user=AD") == ["1", "2"]
    assert "whose name contains “AD”: ada , adam" in pages.words("/?user=AD")
    assert pages.listed("?node=gpu1") == ["1", "2"]
    assert pages.listed("?node=gpu2") == []
    assert '<option value="ada"><option value="adam"><option value="bob">' in pages.html("/")
    assert list(cells(pages, "?job=2")) == ["gpu1", "gpu10"]
    assert list(cells(pages, "?node=u10")) == ["gpu10"]
    assert cells(pages, "?job=99") == {}


def test_paging_keeps_its_order_while_cycles_change_it(story, pages):
    for number in range(60):
        story.start(cpu="8 for 5m, 0" if number >= 50 else "7")
    story.change("55", end=story.now + 900)
    pages.run("10m")
    assert pages.listed() == [str(job) for job in range(1, 51)]
    following = unescape(re.search(r'rel="next" href="([^"]*)"', pages.html("/"))[1])
    pages.run("10m")
    assert pages.listed()[0] == "51"
    assert pages.listed(following) == [str(job) for job in range(51, 61) if job != 55]
    assert "keep the order that they had" in pages.words(f"/{following}")
    assert "has been sorted again" in pages.words("/?page=2&order=1")


def test_the_map_has_a_cell_for_each_gpu_or_node_in_natural_order(story, pages):
    on(story, story.start(cpu="8"), "cpu10")
    on(story, story.start(cpu="0"), "cpu2")
    on(story, story.start(gpu=["0%", "20%", "90%", "no data"]), "gpu1")
    on(story, story.start(gpu="no data"), "gpu2")
    pages.run("15m")
    assert list(cells(pages).items()) == [
        ("cpu2", ["idle"]),
        ("cpu10", ["busy"]),
        ("gpu1", ["idle", "partly", "busy", "unmeasured"]),
        ("gpu2", ["unmeasured"]),
    ]
    assert list(cells(pages, "?only=idle-gpus")) == ["gpu1"]


def test_with_the_store_down_the_nodes_page_cannot_tell(story, pages):
    story.start(gpu="0%", cpu="0")
    pages.run("15m")
    story.down.add("influx")
    pages.run("5m")
    assert cells(pages) == {"n1-0": ["unmeasured"]}
    assert "Idle GPUs (?) Silent (?)" in pages.words("/nodes")
    assert "not known which nodes are silent" in pages.words("/nodes?only=silent")
    assert "not known which GPUs are idle" in pages.words("/nodes?only=idle-gpus")


def test_the_map_does_not_draw_work_as_idle(story, pages):
    on(story, story.start(cpu="1", cores=128), "serial")
    on(story, story.start(cpu="0.02", cores=128), "hung")
    for _ in range(2):
        job = story.start(gpu="90%", cpu="0")
        story.change(job, nodes=(Node("shards", 8, 8, gpus=(Gpu(0, kind="share"),)),))
    suspended = on(story, story.start(cpu="0"), "preempted")
    story.change(suspended, suspended=True, resumed=story.now)
    on(story, story.start(cpu="7"), "preempted")
    pages.run("15m")
    assert cells(pages) == {
        "hung": ["idle"],
        "preempted": ["busy"],
        "serial": ["partly"],
        "shards": ["unmeasured"],
    }


def test_a_job_that_ends_while_the_scheduler_is_down_is_not_idle(story, pages):
    story.start(gpu="100% for 20m, 0%", cpu="8 for 20m, 0")  # It ends after 20 minutes.
    pages.run("15m")
    assert "0 GPU-h 0 core-h" in pages.rows()["1"]
    story.down.add("slurm")
    pages.run("1h")
    assert "-h" not in pages.rows()["1"]
    assert cells(pages) == {"n1-0": ["unmeasured"]}
    assert "Idle GPUs (?) Silent (?)" in pages.words("/nodes")
    assert "idle, as the scheduler does not answer" in pages.words("/nodes?only=idle-gpus")


def test_a_cluster_without_data_needs_attention(story, pages):
    story.start(gpu="no data")
    pages.run("10m")
    assert "Health Working" in pages.words("/health")
    pages.run("30m")
    page = pages.words("/health")
    assert "Needs attention 1 of 1 job cannot be judged" in page
    assert 'Rule idle: no gpu.util data. "alerter dry-run"' in page
    result = status(story)
    assert "Attention   1 of 1 job cannot be judged" in result.out
    assert result.status == 0


def test_status_and_health_give_each_rule_the_same_reason_for_unknown_jobs(story, pages):
    rules = {
        "gpus": {"when": IDLE},
        "cores": {"when": "mean(cpu.util) < 10% over 30m"},
        "memory": {"when": "max(mem.util) < 1% over 30m"},
    }
    story.site.configure(rules=rules)
    story.start(gpu="no data", cpu="8 for 25m, no data", mem="9GB")
    for _ in range(9):
        story.start(gpu="90%", cpu="8", mem="9GB")
    pages.run("45m")
    causes = {"gpus": "no gpu.util data", "cores": "a node is silent"}
    assert status(story, "--json").json["unknown_causes"] == causes
    for rule, cause in causes.items():
        assert f"Unknown     under rule {rule}, most often: {cause}\n" in status(story).out
        assert f"1 {cause}" in pages.words("/health")


def test_rules_that_apply_to_no_job_need_attention(story, pages):
    story.start(cpu="8")
    pages.run("5m")
    assert "Needs attention No rule applies to any running job" in pages.words("/health")


def test_refused_mail_needs_attention_until_a_later_one_arrives(story, pages):
    story.relay.answers["bob@example.edu"] = "550 no such user"
    story.start(gpu="0%", user="bob")
    pages.run("35m")
    assert "mail was refused for bob@example.edu" in pages.words("/health")
    assert [it["topic"] for it in status(story, "--json").json["attention"]] == ["refused"]
    del story.relay.answers["bob@example.edu"]
    story.start(gpu="0%", user="bob")
    pages.run("35m")
    assert status(story, "--json").json["attention"] == []


def test_a_breaker_that_holds_names_its_release(story, pages):
    for number in range(12):
        story.start(gpu="90% for 40m, 0%", user=f"user{number}")
    pages.run("1h")
    assert "Needs attention Many jobs fell idle at once" in pages.words("/health")
    assert 'run "alerter release"' in pages.words("/health")
    assert 'run "alerter release"' in status(story).out


@pytest.mark.parametrize(
    ("name", "fix"), [("channel tickets", '"channels"'), ("new", "See the daemon's log.")]
)
def test_any_failure_of_the_last_cycle_is_shown_with_a_fix(story, pages, name, fix):
    pages.run("5m")
    config = story.site.config
    with State(config.state, config.cluster, write=True) as state:
        last = replace(state.note(notes.LAST_CYCLE), failures={name: "it is broken"})
        state.set_note(notes.LAST_CYCLE, last)
        state.commit()
    page, result = pages.words("/health"), status(story)
    assert "Needs attention It is broken" in page
    assert fix in page
    assert "Failure     it is broken" in result.out
    assert fix in result.out
    assert result.status == 1
