"""A snooze, or a name under `match` or `except`, that fits nothing is said aloud."""

import time

import pytest
from freezegun import freeze_time

from alerter.core.ended_job import EndedJob
from alerter.core.job import Job
from alerter.state import history, sums
from alerter.state.state import Snooze, State
from tests.support.doctor import complaints
from tests.support.listings import number, record

IDLE_GPU = "max(gpu.util) < 1% over 30m"
CANCEL = [{"mail": "owner"}, {"after": "30m", "cancel": True}]
LABELS = [
    "7",
    "70_1",
    "70_2",
    "70_3",
    "70_9",
    "70_12",
    "700_9",
    "80+0",
    "80+1",
    "5.1",
    "5.2",
    "5.3",
]
DIGEST = {"at": "mon 08:00", "when": "jobs > 1"}


def job(label):
    array = label.replace(".", "_").rpartition("_")[0]
    return Job(label if "." in label else f"raw{label}", label, "ada", 0, (), array=array)


@pytest.mark.parametrize(
    ("typed", "fitting"),
    [
        ("70_[9-12]", "70_9 70_12"),
        ("70_[2-4,9%2]", "70_2 70_3 70_9"),
        ("70_[12]", "70_12"),
        ("70_[1-9:2]", "70_1 70_3 70_9"),
        ("70_[2, 9]", "70_2 70_9"),
        ("70_[10-999999999999]", "70_12"),
        ("70_1", "70_1"),
        ("70", "70_1 70_2 70_3 70_9 70_12"),
        ("70_1*", "70_1 70_12"),
        ("80+1", "80+1"),
        ("80", "80+0 80+1"),
        ("5.1,5.2", "5.1 5.2"),
        ("5.1-3:2", "5.1 5.3"),
        ("5", "5.1 5.2 5.3"),
        ("7, 70_[1,3] 80+0,", "7 70_1 70_3 80+0"),
        ("70_[3-1],7", "7"),
        ("", ""),
        (",", ""),
    ],
)
def test_a_stored_snooze_fits_exactly_the_jobs_that_its_ids_name(typed, fitting):
    selector = Snooze("job", typed, 1, "", "root", 0).selector()
    assert [label for label in LABELS if selector.fits(job(label))] == fitting.split()


def test_the_tasks_that_a_mail_names_are_snoozed_by_that_name_and_not_cancelled(story):
    story.site.configure(allow_cancel=True)
    story.site.rule(IDLE_GPU, steps=CANCEL)
    for task in range(9, 13):
        story.start(gpu="0%", label=f"70_{task}", array="70")
    story.start(gpu="0%", user="bob")
    story.run("40m")
    assert any("70_[9-12]" in mail.words for mail in story.relay.mails)
    with freeze_time(time.strftime("%F %T", time.gmtime(story.now))):
        result = story.site.run("snooze", "--job", "70_[9-12]", "--for", "1d", "--reason", "x")
    assert "It fits 4 running jobs." in result.out
    assert result.err == ""
    story.run("1h")
    assert [label for _, label in story.cancelled] == ["5"]


@pytest.fixture
def cluster(site):
    """Ada and Bob run jobs. Carla's job is only in the history."""
    start = int(time.time()) - 3600
    task = {"array_job_id": number(70), "array_task_id": number(2), "name": "my run"}
    site.list(
        record(1, start, "ada", partition="debug", group_name="domain users"),
        record(71, start, "bob", ["n2"], **task),
        record(3, start, "dan", end=start + 60),
    )
    ended = EndedJob("9", start, start + 60, "carla", "chem", "long", 60, 1, 1)
    ended.hosts, ended.gpu_model, ended.qos = "gpu[01-02]", "nvidia_a100_80gb,v100", "high"
    with State(site.config.state, "orion", write=True) as state:
        history.add_accounted(state, [ended])
    site.rule("cpus > 100")
    return site


def snooze(site, *whom):
    return site.run("snooze", *whom, "--for", "1h", "--reason", "x")


@pytest.mark.parametrize(
    ("whom", "count", "warning"),
    [
        (["--user", "ada,bob"], "2 running jobs", ""),
        (["--account", "Physics"], "2 running jobs", ""),
        (["--job", "70_[1-3],99"], "1 running job", 'job "99" fits no running job'),
        (["--job", "3"], "0 running jobs", 'job "3" fits no running job'),
        (["--user", "karla"], "0 running jobs", 'fits no running job. Did you mean "carla"?'),
        (["--user", "carla"], "0 running jobs", "will apply if such a job starts"),
        (["--user", "ada bob"], "0 running jobs", "Write ada,bob"),
    ],
)
def test_a_snooze_says_how_many_jobs_it_fits(cluster, whom, count, warning):
    result = snooze(cluster, *whom)
    assert result.status == 0
    assert f"It fits {count}." in result.out
    assert warning in result.err
    assert bool(result.err) == bool(warning)


@pytest.mark.parametrize(
    "typed", ["70_[9-12", "70_[12-9]", "70_[]", "70_[1-9:0]", ",", "1," * 1001]
)
def test_an_id_that_cannot_be_read_is_refused(cluster, typed):
    result = snooze(cluster, "--job", typed)
    assert result.status == 2
    assert result.err.startswith("--job")
    assert "No admin's snooze" in cluster.run("snooze").out


def test_a_long_list_of_tasks_is_stored_whole(cluster):
    tasks = ",".join(map(str, range(2000, 0, -2)))
    assert "It fits 1 running job." in snooze(cluster, "--job", f"70_[{tasks}]").out


def test_a_snooze_is_stored_while_the_scheduler_is_down(cluster):
    (cluster.folder / "jobs.json").unlink()
    result = snooze(cluster, "--job", "1")
    assert result.status == 0
    assert "the jobs that it fits are not known" in result.err
    assert "job 1" in cluster.run("snooze").out


@pytest.mark.parametrize(
    ("entry", "warning"),
    [
        ({"user": "ada bob"}, "a space does not separate names. Write [ada, bob]."),
        ({"partition": ["a", "b\tc"]}, "Write [b, c]."),
        ({"node": "n1 n2"}, "Write [n1, n2]."),
        ({"account": "a;b"}, "only a comma separates"),
        ({"group": "a|b"}, "only a comma separates"),
        ({"user": "^ada.*"}, "regular expression"),
        ({"qos": "{a,b}"}, "braces"),
        ({"node": "gpu[01-16"}, "bracket"),
        ({"user": "student[01-20]"}, "one character"),
        ({"user": "!ada"}, 'is not read as "not"'),
        ({"user": "@staff"}, "is not read as a group"),
        ({"user": "\u201cada\u201d"}, "quotes"),
        ({"user": "ada\u200b"}, "does not show"),
        ({"user": ""}, "is empty"),
        ({"user": "ada", "until": "2020-01-01"}, '"until" has passed'),
        ({"user": "ada", "first": "0s"}, '"first" is 0'),
    ],
)
def test_check_warns_of_an_entry_that_can_never_match(site, entry, warning):
    site.rule("cpus > 100", **{"except": entry})
    result = site.run("check")
    assert result.status == 0
    assert warning in result.err


def test_check_is_silent_on_names_that_can_be_real(site):
    entry = {
        "name": "my job; (1)",
        "group": "domain users",
        "gpu_model": "Tesla V100",
        "user": ["o'brien", "AD\\ada", "ada@example.edu", "[!a]*", "s[0-9][0-9]", "a, b"],
        "node": "n[01-16] m[1,2]",
        "reservation": "",
    }
    site.rule("cpus > 100", match=entry)
    assert site.run("check").err == ""


def test_a_warning_has_the_line_and_the_owner_of_its_entry(site):
    site.path.write_text(
        "jobs: {source: demo}\nmail: {folder: mail, domain: example.edu}\n"
        "defaults: {except: {user: a b}}\n"
        "rules:\n  one: {when: cpus > 1, match: [{user: a}, {user: [a, a b]}]}\n"
        "  two: {when: cpus > 2}\n"
        "digests:\n  week: {at: mon 08:00, when: jobs > 1, except: {qos: a b}}\n"
    )
    lines = site.run("check").err.replace(f"warning: {site.path}:", "").splitlines()
    assert [line.partition(",")[0] for line in lines] == [
        '3:27: in "except" of "defaults"',
        '5:55: in "match" of rule "one"',
        '8:55: in "except" of digest "week"',
    ]


@pytest.mark.parametrize(
    ("entry", "named", "hint"),
    [
        ({"partition": "dbug"}, 'partition "dbug"', 'Did you mean "debug"?'),
        ({"user": "ada bob"}, 'user "ada bob"', "Write [ada, bob]."),
        ({"user": "ada, karla, bob"}, 'user "karla"', 'Did you mean "carla"?'),
        ({"account": ["physics", "chme*"]}, 'account "chme*"', 'Did you mean "chem"?'),
        ({"gpu_model": "nvidia"}, 'gpu_model "nvidia"', 'Did you mean "nvidia_a100_80gb"?'),
        ({"node": "n1.example.edu"}, 'node "n1.example.edu"', 'Did you mean "n1"?'),
        ({"node": "gpu[01-03]"}, 'node "gpu03"', ""),
        ({"node": "gpu[01-99]"}, "gpu03, gpu04, gpu05 and 94 more", ""),
        ({"name": "job1, other"}, 'name "job1, other"', "the list [job1, other]?"),
    ],
)
def test_dry_run_names_each_name_that_no_job_has(cluster, entry, named, hint):
    cluster.rule("cpus > 100", **{"except": entry})
    result = cluster.run("dry-run", "--json")
    (warning,) = result.json["warnings"]
    assert result.status == 0
    assert named in warning
    assert hint in warning
    assert warning in result.err


def test_names_of_running_and_of_ended_jobs_are_known(cluster):
    entry = {"user": "ADA, c*", "group": "domain users", "name": "my run", "qos": "high"}
    cluster.rule("cpus > 100", match=[entry, {"node": "gpu02", "gpu_model": "v100"}])
    assert cluster.run("dry-run").err == ""
    assert cluster.run("dry-run", "--at", "2h").err == ""
    assert "ok    names" in cluster.run("doctor").out


def test_doctor_and_a_replay_name_it_too(cluster):
    cluster.configure(digests={"week": DIGEST | {"match": {"partition": "dbug"}}})
    (found,) = (each for each in complaints(cluster, level="warn") if each.startswith("names"))
    assert 'in "match" of digest "week", partition "dbug" fits no job' in found
    assert 'Did you mean "debug"?' in cluster.run("dry-run", "--since", "5m").err


def test_no_name_is_doubted_while_the_scheduler_is_down(cluster):
    cluster.rule("cpus > 100", match={"user": "ada"})
    (cluster.folder / "jobs.json").unlink()
    assert "fits no job" not in cluster.run("dry-run").err
    assert "fits no job" not in cluster.run("doctor").out


def test_a_long_history_is_read_only_in_part_and_the_warning_says_so(cluster, monkeypatch):
    monkeypatch.setattr("alerter.state.state._PIECE", 1)
    old = [
        EndedJob(str(n), n * 9000, n * 9000 + 1, f"u{n}", "a", "p", 1, 1, 1) for n in range(1, 9)
    ]
    old[0].qos = "old"
    with State(cluster.config.state, "orion", write=True) as state:
        history.add_accounted(state, old)
        sums.roll_up(state)
    cluster.rule("cpus > 100", match={"user": "u1", "qos": "old"})
    (warning,) = cluster.dry_run()["warnings"]
    assert 'qos "old" fits no job in the scheduler\'s listing or in the recent history' in warning
