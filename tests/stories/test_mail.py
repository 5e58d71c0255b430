"""What a mail says, whom it reaches, and how it gets there."""

import pwd
import ssl
import time

import pytest
import trustme
from aiosmtpd.smtp import AuthResult
from msgspec.structs import replace

from alerter.core.ended_job import EndedJob
from alerter.core.memory.diagnosis import Diagnosis
from alerter.core.memory.mail import AdminMail, CancelledMail
from alerter.core.units import HOUR
from alerter.mail.addresses import first_name
from alerter.mail.compose import Composer
from alerter.mail.message import message
from alerter.mail.proof import samples
from tests.support.listings import record
from tests.support.smtp import Relay

pytestmark = pytest.mark.slow

GPU = "mean(gpu.util) < 20% over 1h on any gpu"
CPU = "mean(cpu.util) < 60% over 1h"


def mail_about(story, when, **job):
    story.site.rule(when, advice="See https://hpc.example.edu/gpu")
    story.start(**{"name": "train", "time_limit": 24 * HOUR} | job)
    story.now += HOUR
    story.run("5m")
    (mail,) = story.relay.mails
    return mail


def test_the_mail_shows_the_evidence_and_the_fix(story):
    asked = {
        "tasks": 1,
        "submitted": "memory_per_node=65536 cpus_per_task=32 tres_per_job=gres/gpu:4",
    }
    gpus = ["99%", "0%", "0%", "0%"]
    mail = mail_about(story, GPU, gpu=gpus, cpu="1.1", mem="18GB", cores=32, **asked)
    assert mail["Subject"] == "[orion] Job 1 (train): GPUs 1, 2 and 3 idle since Mon 00:00 (1 h)"
    assert mail["From"] == "Research Computing <hpc@example.edu>"
    for words in (
        "GPU 0 ████████████ 99% 99%",
        "GPU 3 ▁▁▁▁▁▁▁▁▁▁▁▁ 0% 0%",
        "CPU: 1.1 of 32 cores. Memory: peak 18 GB of 64 GB.",
        "GPUs 1, 2 and 3 never worked. The program seems to use only 1 GPU.",
        "69 more GPU-hours",
        "When you next submit it: replace --gpus=4 by --gpus=1 To stop it: scancel 1",
    ):
        assert words in mail.words
    assert "write again" not in mail.words  # its time limit comes first
    assert '<a href="https://hpc.example.edu/gpu"' in mail.body("html")
    assert "--gpus=1" in mail.body("html")


def test_the_mail_says_when_the_next_one_comes(story):
    mail = mail_about(story, GPU, gpu="0%", time_limit=48 * HOUR)
    assert "we will write again tomorrow at 01:00" in mail.words


REQUEST = "When you next submit it"
MEM = "memory_per_node=65536"
TWO_GPUS = {"tasks": 1, "submitted": f"{MEM} cpus_per_task=8 tres_per_job=gres/gpu:2"}
EIGHT_TASKS = {"tasks": 8, "submitted": f"{MEM} cpus_per_task=1"}
TWO_NODES = {"nodes": 2, "tasks": 2, "submitted": f"{MEM} cpus_per_task=8"}
LATE_IN_ITS_RUN = {"time_limit": 2 * HOUR, "tasks": 1, "submitted": f"{MEM} cpus_per_task=8"}
MEMORY = "max(mem.util) < 10% over 1h"


@pytest.mark.parametrize(
    ("when", "job", "said", "unsaid"),
    [
        (GPU, {"gpu": "0%", "cpu": "8"}, "The CPUs work, but no GPU has worked", REQUEST),
        (GPU, {"gpu": "0%", "cpu": "0", "mem": "1GB"}, "done no work since the start", REQUEST),
        (GPU, {"gpu": "0%", "cpu": "0", "interactive": True}, "was left open", "may have failed"),
        (GPU, {"gpu": "0%"}, "GPU idle since Mon 00:00 (1 h)", "The job has done no work"),
        (GPU, {"gpu": "15%", "cpu": "8"}, "GPU 15% busy", "been idle"),
        (GPU, {"gpu": ["0%", "90%", "no data"]}, "GPU 2 ············ no data", REQUEST),
        (
            GPU,
            {"gpu": ["0%", "90%"], "mem": "no data for 20m, 1GB"} | TWO_GPUS,
            "--gpus=1",
            "--mem",
        ),
        (CPU, {"cpu": "1"}, "about one core, however many it is given", "GPU"),
        (CPU, {"cpu": "1"} | EIGHT_TASKS, "--ntasks=1", "--cpus-per-task"),
        (CPU, {"cpu": ["8", "0"]} | TWO_NODES, "--nodes=1", "about one core"),
        (MEMORY, {"cpu": "8", "mem": "3GB"} | LATE_IN_ITS_RUN, "--mem=4G", "--cpus"),
        (MEMORY, {"cpu": "8", "mem": "3GB"}, "Its peak so far is 3 GB", REQUEST),
        ("cpus_per_gpu > 4", {"gpu": "90%"}, "cpus_per_gpu > 4: is 8", "unused"),
    ],
)
def test_a_cause_and_a_request_only_where_the_data_supports_them(story, when, job, said, unsaid):
    mail = mail_about(story, when, **job)
    words = f"{mail['Subject']} {mail.words}"
    assert said in words
    assert unsaid not in words


@pytest.fixture
def sends(site, relay):
    """Sends the mail about one job, and returns the command's result."""

    def send(job=None, via=relay, **settings):
        site.list(record(1, 1000, **job or {}))
        site.configure(mail=via.section(**settings))
        site.rule("cpus >= 8")
        return site.run("run", "--once")

    return send


@pytest.mark.parametrize(
    "name",
    [
        "x\r\nBcc: eve@example.org\r\n\r\nbody",
        "=?utf-8?q?x=0D=0ABcc:_eve@example.org?=",
        "<script>alert(1)</script> {{7*7}}",
        "größe \x1b[2J \u202e \u2028 🚀" * 30,
    ],
)
def test_a_jobs_name_stays_text(sends, relay, name):
    assert sends({"name": name}).status == 0
    (mail,) = relay.mails
    assert mail.to == ["ada@example.edu"]
    assert mail["Bcc"] is None
    assert mail.message.defects == []
    assert mail.raw.isascii()
    assert mail["Subject"].isprintable() and name[0] in mail["Subject"]
    assert mail.words.isprintable()
    assert "<script>" not in mail.body("html")
    assert ("{{7*7}}" in mail.words) == ("{{7*7}}" in name)


def test_a_site_overrides_one_template_and_keeps_the_rest(site, sends, relay):
    (site.folder / "templates").mkdir()
    (site.folder / "templates" / "notice.txt").write_text("Hei {{ name }}, {{ entries[0].stop }}")
    sends()
    assert relay.mails[0].words == "Hei ada, scancel 1"
    assert relay.mails[0]["Subject"].startswith("[orion] Job 1")


@pytest.mark.parametrize(
    ("job", "settings", "address"),
    [
        ({"user": "ben"}, {"map": "map"}, "b.k@example.org"),
        ({}, {"map": "map"}, "ada@example.edu"),
        (
            {},
            {"command": "printf 'dn: uid=%s\\nmail: %s@ldap.example.edu' x {user}"},
            "ada@ldap.example.edu",
        ),
        ({}, {"command": ["true"]}, "ada@example.edu"),
        ({"mail_user": "a@cs.example.edu"}, {}, "ada@example.edu"),
        ({"mail_user": "a@cs.example.edu"}, {"job_address": True}, "a@cs.example.edu"),
        (
            {"mail_user": "a@example.org"},
            {"job_address": True, "job_domains": "example.org"},
            "a@example.org",
        ),
        ({"mail_user": "ada"}, {"job_address": True}, "ada@example.edu"),
        ({"mail_user": "a@notexample.edu"}, {"job_address": True}, "ada@example.edu"),
        ({"mail_user": "a@example.org,b@example.edu"}, {"job_address": True}, "ada@example.edu"),
        ({"mail_user": "a%example.org@example.edu"}, {"job_address": True}, "ada@example.edu"),
    ],
)
def test_the_owners_address(site, sends, relay, job, settings, address):
    (site.folder / "map").write_text("ben: b.k@example.org\n")
    sends(job, **settings)
    assert relay.recipients == [address]


def test_a_failed_look_up_waits_and_guesses_nothing(sends, relay):
    assert sends(command="false").status == 1
    assert relay.mails == []
    assert sends(command="printf %s@ldap.example.edu").status == 0
    assert relay.recipients == ["ada@ldap.example.edu"]


def test_admins_hear_of_an_owner_without_an_address(site, sends, relay):
    (site.folder / "map").write_text("ben: b.k@example.org\n")
    sends(map="map", domain=None, admins="ops@example.edu")
    assert relay.recipients == ["ops@example.edu"]
    assert "user ada: no address is known" in relay.mails[0].words


@pytest.mark.parametrize(
    ("gecos", "greeting"),
    [
        ("Ada Lovelace,B12,,", "Ada"),
        ("Lovelace, Ada", "Ada"),
        ("Dr. &", "Ada"),
        (",,,", "ada"),
        ("\x1bAda", "Ada"),
    ],
)
def test_the_greeting_comes_from_the_accounts_full_name(monkeypatch, gecos, greeting):
    monkeypatch.setattr(
        pwd, "getpwnam", lambda user: pwd.struct_passwd((user, "", 1, 1, gecos, "", ""))
    )
    assert first_name("ada") == greeting


@pytest.mark.filterwarnings("ignore:.*login_data", "ignore:Requiring AUTH")
@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_tls_is_verified_and_a_login_is_made(site, sends, monkeypatch, security):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(site.folder / "ca.pem")
    monkeypatch.setenv("RELAY_PASSWORD", "hunter2")

    def authenticate(server, session, envelope, mechanism, login):
        return AuthResult(success=login == (b"hpc", b"hunter2"), handled=False)

    options = {"ssl_context": context, "auth_require_tls": False}
    options = (
        {"tls_context": context, "require_starttls": True} if security == "starttls" else options
    )
    with Relay(authenticator=authenticate, auth_required=True, **options) as relay:
        settings = {"security": security, "username": "hpc", "password_env": "RELAY_PASSWORD"}
        untrusted = sends(via=relay, **settings)
        assert untrusted.status == 1
        assert "certificate verify failed" in untrusted.err
        assert sends(via=relay, ca_file="ca.pem", **settings).status == 0
    assert relay.recipients == ["ada@example.edu"]


@pytest.mark.parametrize(
    "answer",
    [
        "550 5.4.5 Daily user sending limit exceeded",
        "550 5.1.8 <hpc@example.edu>: Sender address rejected: Domain not found",
        "501 5.1.7 Bad sender address syntax",
        "554 5.7.1 <ada@example.edu>: Relay access denied",
        "504 5.5.2 <login1>: Helo command rejected",
        "553 sorry, that domain is not allowed to be relayed (#5.7.1)",
        "550-5.7.0 Mail relay denied\r\n550 5.7.0 See the manual",
        "530 Authentication required",
    ],
)
def test_a_5xx_about_us_is_a_failure_and_the_mail_is_kept(sends, relay, answer):
    relay.answers["ada@example.edu"] = answer
    assert sends().status == 1
    relay.answers.clear()
    assert sends().status == 0
    assert relay.recipients == ["ada@example.edu"]


@pytest.mark.parametrize(
    "answer", ["550 5.4.5 Quota exceeded", "554 5.2.0 SendAsDenied", "554 Transaction failed"]
)
def test_a_5xx_for_the_content_is_about_no_mailbox(site, sends, relay, answer):
    relay.data_answer = answer
    assert sends().status == 1
    assert answer in site.run("status").out
    relay.data_answer = ""
    assert sends().status == 0
    assert relay.recipients == ["ada@example.edu"]


@pytest.mark.parametrize(
    "answer",
    ["550 5.1.1 Unknown", "550 5.1.10 Not found", "552 5.2.2 Full", "550 Unknown at 10.5.7.1"],
)
def test_a_5xx_about_the_mailbox_is_final(sends, relay, answer):
    relay.answers["ada@example.edu"] = answer
    assert sends().status == 0
    assert sends().status == 0
    assert relay.asked == ["ada@example.edu"]


def test_the_admins_mail_outlasts_a_quota_too(sends, relay):
    relay.answers = {"ada@example.edu": "550 5.1.1 Unknown", "ops@example.edu": "550 5.4.5 Quota"}
    assert sends(admins="ops@example.edu").status == 1
    relay.answers.clear()
    assert sends(admins="ops@example.edu").status == 0
    assert relay.recipients == ["ops@example.edu"]


RELAPSING = ", ".join(["0% for 45m, 90% for 10m"] * 3) + ", 0%"


@pytest.mark.parametrize(("repeat", "copies"), [("24h", ["00:30"]), ("2h", ["00:30", "02:30"])])
def test_admins_get_one_copy_in_repeat_while_the_owners_is_deferred(story, repeat, copies):
    steps = [{"mail": ["owner", "admins"]}]
    story.site.rule("max(gpu.util) < 5% over 30m", steps=steps, repeat=repeat)
    story.relay.answers["ada@example.edu"] = "451 4.2.0 Try later"
    story.start(gpu=RELAPSING)
    story.run("50m")
    story.restart()
    story.run("160m")
    story.relay.answers.clear()
    story.run("20m")
    assert story.mail_times("ops") == copies
    assert len(story.mail_times()) == 1


def test_a_copy_for_one_job_does_not_stand_for_another(story):
    story.site.rule("max(gpu.util) < 5% over 30m", steps=[{"mail": ["owner", "admins"]}])
    story.relay.answers["ada@example.edu"] = "451 4.2.0 Try later"
    story.start(gpu=RELAPSING)
    story.start(gpu="90% for 55m, 0%")
    story.run("95m")
    assert story.mail_times("ops") == ["00:30", "01:25"]


def test_the_relay_is_greeted_by_the_name_that_is_set(sends, relay):
    assert sends(ehlo_name="login1.example.edu").status == 0
    assert relay.greetings == ["login1.example.edu"]


def test_a_rate_below_one_a_second(site, relay):
    site.list(record(1, 1000, "ada"), record(2, 1000, "bob"))
    site.configure(mail=relay.section(per_second=0.8))
    site.rule("cpus >= 8")
    began = time.monotonic()
    assert site.run("run", "--once").status == 0
    assert time.monotonic() - began >= 1.25
    assert len(relay.mails) == 2


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("ehlo_name", "two words"),
        ("ehlo_name", "a\r\nRSET"),
        ("per_second", "0"),
        ("per_second", "-1"),
        ("per_second", "nan"),
        ("per_second", "0,5"),
    ],
)
def test_a_bad_name_or_rate_is_refused(sends, key, value):
    result = sends(**{key: value})
    assert result.status == 2
    assert "is not a" in result.err


SAMPLE = samples()[0]
(NOTICE,) = SAMPLE.notices  # it threatens a cancel in an hour, and offers a snooze


@pytest.fixture
def composer(site, relay):
    site.configure(mail=relay.section(), web={"url": "https://hpc.example.edu"})
    site.rule(GPU)
    return Composer(site.config)


def about(number, array="", **changes):
    label = f"{array}_{number}" if array else str(number)
    return replace(
        NOTICE, job=replace(NOTICE.job, id=str(number), label=label, array=array), **changes
    )


def text_of(composer, *notices, mail=SAMPLE):
    return " ".join(composer.compose(replace(mail, notices=list(notices)), 2 * HOUR).text.split())


@pytest.mark.parametrize("arrays", [pytest.param(0, marks=pytest.mark.slow), 1, 100])
def test_the_mail_for_20000_jobs_is_under_100_kb(composer, arrays):
    wide = replace(NOTICE.evidence, strips=NOTICE.evidence.strips * 8, parts=64)
    # Jobs that are only counted need no figures, and are much quicker to word without them.
    bare = replace(NOTICE.evidence, strips=[], diagnosis=Diagnosis(), metric="")
    notices = [
        about(1_000_000 + 2 * n, str(900 + n % arrays) if arrays else "", evidence=bare)
        for n in range(20_000)
    ]
    notices[:100] = [
        replace(it, job=replace(it.job, name="größe & " * 30), evidence=wide)
        for it in notices[:100]
    ]
    mail = replace(SAMPLE, id="1", notices=notices)
    wording = composer.compose(mail, 2 * HOUR)
    assert "20000" in wording.subject
    assert len(message(mail, wording, ["ada@example.edu"], composer.config, 2 * HOUR)) < 100_000


def test_every_mail_to_the_admins_has_its_link_in_the_plain_part(composer):
    alerts = [mail for mail in samples() if isinstance(mail, AdminMail)]
    assert alerts
    for mail in alerts:
        assert composer.compose(mail, HOUR).text.endswith(
            "\n\nAll jobs: https://hpc.example.edu/\n"
        )


def test_commands_that_name_only_some_tasks_promise_nothing_of_the_rest(composer):
    tasks = [about(number, "70") for number in range(0, 1000, 2)]
    assert "the cancel, only for the tasks that are named above, for 1 h" in text_of(
        composer, *tasks
    )
    cancelled = CancelledMail(to=SAMPLE.to, created=0, user="ada")
    assert "500 tasks of your array, among them 70_[0," in text_of(composer, *tasks, mail=cancelled)


@pytest.mark.parametrize(("hours", "said"), [(0.5, "Before that"), (2, "If this goes on")])
def test_another_rules_command_is_said_to_come_first_only_if_it_does(composer, hours, said):
    other = about(7, rule="other", wait=None, run_wait=hours * HOUR)
    assert f"{said}, this site may take" in text_of(composer, NOTICE, other)


def test_a_job_that_faces_a_command_leads_its_mail(composer):
    notices = [about(1, wait=None), about(2, wait=None, run_wait=HOUR)]
    assert "Warning: " in composer.compose(replace(SAMPLE, notices=notices), HOUR).subject


def test_busy_jobs_that_break_a_policy_are_not_said_to_leave_resources_unused(story):
    story.start(gpu="90%")
    mail = mail_about(story, "cpus_per_gpu > 4", gpu="90%")
    assert mail["Subject"] == "[orion] 2 of your jobs need a look"


@pytest.mark.parametrize(("id_", "label"), [("70_2", ""), ("72", "70_2"), ("70.2", "")])
def test_an_ended_task_knows_its_array(id_, label):
    assert EndedJob(id_, 0, 1, "ada", "", "", 1, 1, 1, label=label).job().array == "70"
