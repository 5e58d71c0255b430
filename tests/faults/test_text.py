"""Users' text stays text in the daemon's output, and no secret gets into it."""

import base64

import pytest

NASTY = "x\nerror: forged \x1b[2J\u202e $(touch pwned) `touch pwned`; '\" [red]"


def test_nothing_that_a_job_carries_forges_a_line_or_runs_a_command(rig, monkeypatch):
    monkeypatch.chdir(rig.site.folder)
    rig.change("mail", command=["sh", "-c", "echo {user}@example.edu"], job_address=True)
    rig.job("carl", name=NASTY, comment=NASTY, account=NASTY, mail_user=f"{NASTY}@example.org")
    rig.job(NASTY)
    rig.start()
    rig.until(lambda: len(rig.mailed) > 1)
    assert rig.stop() == 0
    assert rig.mailed == ["carl", "carl"]
    assert rig.cancelled == [1]
    (line,) = rig.complaints
    assert line.startswith("warning: no mail for user x error: forged")
    results = [rig.site.run(*words.split()) for words in ("jobs", "dry-run --mail", "explain 2")]
    for text in rig.site.log.read_text(), *(result.out for result in results):
        assert "forged" in text
        assert all(line.isprintable() for line in text.split("\n"))
        assert "\nerror: forged" not in text
    assert not (rig.site.folder / "pwned").exists()


@pytest.mark.parametrize(
    "login", [{"token_file": "key"}, {"username": "u", "password_file": "key"}]
)
def test_a_server_that_repeats_the_login_gets_it_into_no_output(rig, login):
    def echo(request):
        if header := [line for line in request.split(b"\r\n") if line.startswith(b"Authoriz")]:
            rig.to_influx.answer("401 Unauthorized", b"bad " + header[0])
        yield request

    (rig.site.folder / "key").write_text("correct-horse\n")
    rig.change("metrics", **login)
    rig.change("mail", admins="ops@example.edu")
    rig.site.configure(watchdog={"down_for": "1s"})
    rig.to_influx.upward = echo
    rig.job("ada")
    rig.start()
    rig.mails("ops")
    assert rig.stop() == 0
    texts = [rig.site.log.read_text(), rig.relay.mails[0].words, rig.statuses[0]]
    for words in "status", "status --json", "dry-run", "jobs", "explain 1", "doctor":
        result = rig.site.run(*words.split())
        texts.append(result.out + result.err)
    texts.append(rig.state.read_bytes().decode(errors="replace"))
    for text in texts:
        assert "bad Authorization" in text
        assert "horse" not in text
        assert base64.b64encode(b"u:correct-horse").decode() not in text


def test_no_length_of_a_subject_gives_it_a_leading_space(rig):
    (folder := rig.site.folder / "templates").mkdir()
    (folder / "notice.subject.txt").write_text("{{ user }} " + "word " * 13)
    for length in range(3, 16, 3):
        rig.job("u" * length)
    assert rig.site.run("run", "--once").status == 0
    subjects = [(mail["Subject"][0], len(mail["Subject"])) for mail in rig.relay.mails]
    assert subjects == [("u", length) for length in range(68, 81, 3)]
