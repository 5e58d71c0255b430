"""rules.yaml and the address map as admins write them, and mistype them."""

import re

import pytest

from alerter.cli import main
from alerter.config.addressmap import read_map
from alerter.config.document import Invalid
from tests.support.servers import ROOT

GOOD = """\
jobs: {source: slurm}
metrics:
  - {url: "http://127.0.0.1:1", database: telegraf, preset: telegraf}
mail: {folder: mail, domain: example.edu}
rules:
  idle-gpu:
    when: max(gpu.util) < 1% over 30m
    repeat: 1:30:00
    except: {account: 007, user: no}
"""


def check(site, text):
    site.path.write_bytes(text if isinstance(text, bytes) else text.encode())
    result = site.run("check")
    assert result.status == 2
    return result.err.replace(f"{site.folder}/", "").splitlines()


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        (
            "except:",
            "exept:",
            '9:5: unknown key "exept" in rule "idle-gpu". Did you mean "except"?',
        ),
        ("when:", "whn:", '7:5: unknown key "whn" in rule "idle-gpu". Did you mean "when"?'),
        ("preset:", "perset:", '3:53: unknown key "perset" in "metrics". Did you mean "preset"?'),
        ("repeat: 1:30:00", "when: cpus > 1", '8:5: "when" is repeated from line 7. Keep one'),
        ("1%", "0.1", '7:27: "0.1" needs a unit: write 10% or 0.1%'),
        ("1:30:00", "24", '8:13: "24" needs a unit: write 24s, 24m or 24h'),
        ("gpu.util", "gpu.utl", '7:15: unknown metric "gpu.utl". Did you mean "gpu.util"?'),
        ("max(", "avg(", '7:11: unknown statistic "avg". Did you mean "mean"?'),
        (" over 30m", "", "7:29: max() needs a window"),
        ("30m", "30m and cpus > 8", '7:39: a list means "and"'),
        ("30m", "job", '7:11: "over job" needs a line like "elapsed >= 1h"'),
        (
            "repeat: 1:30:00",
            "unless: idle-gup",
            '8:13: no rule is named "idle-gup". Did you mean "idle-gpu"?',
        ),
        ("repeat: 1:30:00", "unless: idle-gpu", '8:13: "unless" goes in a circle'),
        ("repeat: 1:30:00", "steps: [{cancel: true}]", "8:13: a cancel needs a warning first"),
        ("repeat: 1:30:00", "steps: [{mail: admins}]", '8:20: this step mails "admins", so set'),
        ("repeat: 1:30:00", "coverage: true", '8:15: "true" is not a percentage'),
        ("{account: 007, user: no}", "{reason: x}", "9:5: this entry selects every job"),
        ("user: no", "user: ", "9:28: expected one value here, not nothing"),
        ("user: no", "name: *jupyter*", "9:34: not valid YAML: found undefined alias"),
        (
            "repeat: 1:30:00",
            "repeat:\xa01h",
            "9:5: not valid YAML: could not find expected ':'. This line or the one above has a "
            "non-breaking space",
        ),
        ("source: slurm", "source: slrum", '1:16: unknown value "slrum". Did you mean "slurm"?'),
        (
            "folder: mail",
            "folder: mail, password: x",
            '4:22: unknown key "password" in "mail". Secrets stay out',
        ),
        ("http://", "http://me:hunter2@", "3:11: keep logins and parameters out of the URL"),
        ("jobs:", "timezone: Oslo\njobs:", '1:11: unknown time zone "Oslo"'),
    ],
)
def test_a_mistake_is_named_with_its_place_and_its_fix(site, old, new, error):
    (found,) = check(site, GOOD.replace(old, new))
    assert found.startswith(f"rules.yaml:{error}")
    assert "hunter2" not in found


def test_every_error_comes_at_once(site):
    text = (
        GOOD.replace("1%", "1").replace("except", "exept").replace("repeat: 1:30:00", "unless: x")
    )
    lines = [error.split(":")[1] for error in check(site, text + "every: 5\nevery: 1m\n")]
    assert lines == ["7", "8", "9", "10", "11"]


def test_text_in_another_encoding_is_named(site):
    (error,) = check(site, (GOOD + "    advice: Größe\n").encode("latin-1"))
    assert error == "rules.yaml:10:15: this is not UTF-8 text: save the file as UTF-8"


@pytest.mark.parametrize(
    "saved",
    [
        GOOD.encode("utf-8-sig"),
        GOOD.encode("utf-16"),
        GOOD.replace("\n", "  \r\n").encode(),
        re.sub(
            r"\b(jobs|rules|when|max|over|slurm|preset|gpu.util)\b", lambda m: m[0].upper(), GOOD
        ).encode(),
        GOOD.replace("1:30:00", "[90 min]").replace("30m", "0.5h").encode() + b"defaults:\n",
    ],
    ids=["BOM", "UTF-16", "CRLF", "letter case", "other spellings"],
)
def test_a_file_as_people_save_it_means_the_same(site, saved):
    site.path.write_bytes(saved)
    rule = site.config.policy.rules["idle-gpu"]
    (measure,) = rule.measures()
    assert measure.stat == "max"
    assert measure.value == 1
    assert measure.window == 1800
    assert rule.repeat == (5400,)
    assert rule.exceptions[0].patterns == {"user": ["no"], "account": ["007"]}


@pytest.mark.parametrize(
    ("name", "text", "error"),
    [
        ("notice.txt", "Hi\n{% if name %}", "notice.txt:2:4: Unexpected end of template"),
        (
            "notice.txt",
            "Hi {{ nmae }}",
            'notice.txt:1:7: unknown variable "nmae". Did you mean "name"?',
        ),
        (
            "notice.html",
            "{{ entries[0].headlin }}",
            'notice.html:1:15: unknown attribute "headlin". Did you mean "headline"?',
        ),
        ("notice.txt", "\n {{ name | shout }}", "notice.txt:2:12: No filter named 'shout'"),
        (
            "notise.txt",
            "Hi",
            'notise.txt:1:1: no mail uses a template of this name. Did you mean "notice.txt"?',
        ),
    ],
)
def test_a_broken_template_is_found_before_any_mail_needs_it(site, name, text, error):
    (site.folder / "templates").mkdir()
    (site.folder / "templates" / name).write_text(text)
    (found,) = check(site, GOOD)
    assert found.startswith(f"templates/{error}")


def test_the_file_is_found_by_flag_then_variable_then_folder(site, monkeypatch, capsys):
    monkeypatch.chdir(site.folder)
    for name in "flag.yaml", "variable.yaml":
        (site.folder / name).write_text(GOOD)
    main(["check"])
    monkeypatch.setenv("ALERTER_CONFIG", "variable.yaml")
    main(["check"])
    main(["check", "-c", "flag.yaml"])
    assert re.findall(r"\w+\.yaml", capsys.readouterr().out) == [
        "rules.yaml",
        "variable.yaml",
        "flag.yaml",
    ]


def test_the_starter_is_valid_and_cancels_nothing(site):
    site.path.write_text((ROOT / "rules.yaml").read_text())
    assert site.run("check").status == 0
    assert site.config.warnings() == []
    assert not any(rule.cancels for rule in site.config.policy.rules.values())


@pytest.mark.parametrize(
    "text",
    [
        "ada: a.l@example.edu\nben: 'b@example.edu'  # moved\n",
        '\ufeffUser;Name;Mail\r\n"ADA";"Ada L";"a.l@example.edu"\r\n;;\r\nben;Ben;b@example.edu',
        "# from LDAP\nada\ta.l@example.edu\nben = Ben <b@example.edu>\nada a.l@example.edu\n",
    ],
)
def test_an_address_map_in_its_usual_forms(tmp_path, text):
    (tmp_path / "map").write_text(text)
    assert read_map(tmp_path / "map") == {"ada": ["a.l@example.edu"], "ben": ["b@example.edu"]}


@pytest.mark.parametrize("line", ["ben", "ben: b@", "ada: other@example.edu", "b@example.edu"])
def test_a_doubtful_line_of_an_address_map_is_named(tmp_path, line):
    (tmp_path / "map").write_text(f"ada: a@example.edu\n{line}\n")
    with pytest.raises(Invalid, match=r"map:2:"):
        read_map(tmp_path / "map")


def test_one_mistake_hides_neither_a_bad_ladder_nor_a_broken_template(site):
    (site.folder / "templates").mkdir()
    (site.folder / "templates" / "notice.txt").write_text("{% if %}")
    errors = check(site, GOOD + "    snoze: 1h\n    steps: {cancel: true}\n")
    places = [error.split(": ")[0] for error in errors]
    assert places == ["rules.yaml:10:5", "rules.yaml:11:5", "templates/notice.txt:1:1"]
