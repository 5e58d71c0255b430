"""The relay fails: no notice is lost or recorded as sent, and no cancel goes unannounced."""

import time

import pytest
from aiosmtpd.smtp import AuthResult

from tests.support.proxy import HangUp
from tests.support.rig import Rig


def waits_out(rig, mend):
    """With the fault in place, carl cannot be warned. Returns the one line about it."""
    rig.job("carl")
    rig.job("ada")
    rig.start()
    (line,) = rig.logs("mail is waiting")
    due = time.time() + 1.1
    rig.until(lambda: time.time() > due)
    rig.cycles(1)
    assert rig.mailed == []
    assert rig.cancelled == []
    assert rig.complaints == [line]
    assert rig.site.run("status", "--json").json["outbox"]["mails"] == 2

    mend()
    rig.until(lambda: len(rig.mailed) > 2)
    rig.logs("mail: working again")
    assert rig.mailed == ["ada", "carl", "carl"]
    assert rig.cancelled == [1]
    return line


def test_a_relay_that_is_down(rig):
    rig.to_relay.down()
    line = waits_out(rig, rig.to_relay.mend)
    assert line.endswith(f"the mail relay 127.0.0.1:{rig.to_relay.port}: Connection refused")


def test_a_relay_that_hangs(rig):
    rig.change("mail", timeout="1s")
    rig.to_relay.hang()
    assert "timed out" in waits_out(rig, rig.to_relay.mend)


def test_a_relay_that_answers_4xx_in_other_words_for_everybody(rig):
    for user in "ada", "carl":
        rig.relay.answers[f"{user}@example.edu"] = f"450 4.2.0 <{user}@example.edu>: Greylisted"
    assert "answered 450 4.2.0" in waits_out(rig, rig.relay.answers.clear)


def test_a_5xx_for_the_sender_is_no_owners_refusal(rig):
    async def refuse(*_):
        return "553 5.7.1 Sender not allowed"

    rig.relay.handle_MAIL = refuse
    assert "553 5.7.1 Sender not allowed" in waits_out(
        rig, lambda: delattr(rig.relay, "handle_MAIL")
    )


def test_a_wrong_password_is_mended_in_its_file(site, influx_server, monkeypatch):
    def check(server, session, envelope, mechanism, login):
        if login.password == b"right-horse":
            return AuthResult(success=True)
        return AuthResult(success=False, handled=False, message=f"535 {login.password} is wrong")

    (secret := site.folder / "password").write_text("wrong-horse\n")
    options = {"authenticator": check, "auth_require_tls": False}
    with Rig(site, influx_server, monkeypatch, **options) as rig:
        rig.change("mail", username="hpc", password_file="password")
        line = waits_out(rig, lambda: secret.write_text("right-horse\n"))
    assert line.endswith("the login was refused (535)")
    assert "horse" not in site.log.read_text()


def test_a_hang_up_after_data_repeats_the_mail_under_the_same_message_id(rig):
    def hang_up(piece):
        rig.to_relay.mend()
        raise HangUp

    def once():
        if len(rig.relay.mails) == 1:
            rig.to_relay.downward = hang_up

    rig.relay.on_mail = once
    rig.job("ada")
    rig.start()
    rig.logs("mail: working again")
    rig.cycles(2)
    first, second = rig.relay.mails
    assert first["Message-ID"] == second["Message-ID"]
    assert len(rig.complaints) == 1


def test_refusals_are_final_block_nobody_and_reach_the_admins_in_one_mail(rig):
    rig.change("mail", admins="ops@example.edu")
    for user in "bob", "carl", "dan":
        rig.job(user)
        rig.relay.answers[f"{user}@example.edu"] = "550 5.1.1 No such user"
    rig.job("eve")
    rig.start()
    rig.mails("ops")
    rig.cycles(7)
    assert rig.mailed == ["eve", "ops"]
    assert rig.cancelled == []
    assert len(rig.relay.asked) == 5
    assert rig.relay.mails[1].words.count("550 5.1.1 No such user") == 3
    assert [line.split()[4] for line in rig.complaints] == [
        f"{user}@example.edu:" for user in ("bob", "carl", "dan")
    ]


@pytest.mark.parametrize("answer", ["451 4.7.1 Slow down", "421 4.7.0 Too many messages"])
def test_a_rate_limit_is_not_hammered_and_loses_nothing(rig, answer):
    users = [f"u{number:02}" for number in range(16)]
    for user in users:
        rig.job(user)

    def limit():
        if len(rig.relay.mails) == 3:
            rig.relay.answers = {f"{user}@example.edu": answer for user in users}

    rig.relay.on_mail = limit
    rig.change("mail", per_second=1000)
    assert rig.site.run("run", "--once").status == 1
    assert len(rig.mailed) == 3
    assert len(rig.relay.asked) == 3 + 5
    rig.relay.answers = {}
    assert rig.site.run("run", "--once").status == 0
    assert rig.mailed == users


def test_a_limit_on_each_connection_delays_nothing(rig):
    async def two_each(server, session, envelope, address, options):
        envelope.mail_from, session.count = address, getattr(session, "count", 0) + 1
        return "250 OK" if session.count <= 2 else "421 Too many messages in this connection"

    rig.relay.handle_MAIL = two_each
    for user in "abcde":
        rig.job(user)
    assert rig.site.run("run", "--once").status == 0
    assert rig.mailed == list("abcde")


def test_mail_is_paced(rig):
    times = []
    rig.relay.on_mail = lambda: times.append(time.monotonic())
    for user in "abcde":
        rig.job(user)
    rig.change("mail", per_second=10)
    began = time.monotonic()
    assert rig.site.run("run", "--once").status == 0
    assert [at - began >= place / 10 for place, at in enumerate(times)] == [True] * 5


def test_run_once_says_that_the_relay_is_down_and_the_next_run_sends(rig):
    rig.job("ada")
    rig.to_relay.down()
    result = rig.site.run("run", "--once")
    assert result.status == 1
    assert f"the mail relay 127.0.0.1:{rig.to_relay.port}: Connection refused" in result.err
    assert rig.site.run("explain", "1", "--json").json["notices"] == []
    rig.to_relay.mend()
    assert [rig.site.run("run", "--once").status for _ in range(2)] == [0, 0]
    assert rig.mailed == ["ada"]


def test_a_refused_data_command_holds_up_no_other_mail(rig):
    def once(piece):
        if piece.lower() == b"data\r\n":
            rig.to_relay.mend()
            piece = b"what\r\n"  # refused, and the transaction stays open, as with Postfix
        yield piece

    rig.to_relay.upward = once
    rig.job("ada")
    rig.job("bob")
    assert rig.site.run("run", "--once").status == 1
    assert rig.mailed == ["bob"]
    assert rig.site.run("run", "--once").status == 0
    assert rig.mailed == ["ada", "bob"]


def test_a_quota_is_waited_out_and_is_no_warning(rig):
    for user in "ada", "carl":
        rig.relay.answers[f"{user}@example.edu"] = "550 5.4.5 Daily user sending limit exceeded"
    assert "answered 550 5.4.5" in waits_out(rig, rig.relay.answers.clear)


def test_a_slow_rate_holds_across_cycles_and_delays_none(rig):
    rig.change("mail", per_second="0.001")
    rig.job("ada")
    rig.job("bob")
    rig.start()
    rig.until(lambda: rig.mailed)
    rig.cycles(2)
    assert rig.stop() == 0
    assert len(rig.mailed) == 1
    assert rig.site.run("run", "--once").status == 0
    assert rig.mailed == ["ada", "bob"]
