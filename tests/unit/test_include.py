"""`include`: several clusters share one policy."""

import pytest

from alerter.config.include import files_of

OWN = "include: shared/policy.yaml\njobs: {source: file, path: jobs.json}\n"
IDLE = "when: max(gpu.util) < 1% over 1h"
POLICY = f"""\
every: 5m
mail: {{folder: mail, domain: example.edu}}
defaults:
  repeat: 4h
  except: {{user: root}}
rules:
  idle: {{{IDLE}, advice: shared}}
  other: {{{IDLE}}}
digests:
  waste: {{at: mon 09:00, when: jobs > 1, top: 3}}
"""


def write(site, own="", policy=POLICY, **others):
    (site.folder / "shared").mkdir(exist_ok=True)
    site.path.write_text(OWN + own)
    for name, text in ({"policy": policy} | others).items():
        (site.folder / "shared" / f"{name}.yaml").write_text(text)


def complaint(site):
    result = site.run("check")
    assert result.status == 2
    return result.err


def test_maps_merge_key_by_key_and_the_including_file_wins(site):
    write(site, "Every: 2m\nmail: {domain: orion.example.edu}\ndefaults: {shadow: true}")
    config = site.config
    assert config.every == 120
    assert config.mail.domain == "orion.example.edu"
    assert config.mail.folder.name == "mail"
    assert config.defaults.repeat == [4 * 3600]
    assert config.defaults.shadow


def test_a_rule_or_a_digest_is_replaced_whole(site):
    write(site, f"rules: {{idle: {{{IDLE}}}}}\ndigests: {{waste: {{at: '09:00', when: jobs > 2}}}}")
    assert list(site.config.rules) == ["idle", "other"]
    assert site.config.policy.rules["idle"].advice == ""
    assert site.config.digests["waste"].top == 0


@pytest.mark.parametrize(
    ("own", "count"),
    [("{user: ada}", 2), ("[{user: ada}, {user: ben}]", 3), ("[]", 1), ("", 1)],
)
def test_no_shared_exemption_is_lost(site, own, count):
    write(site, f"defaults:\n  except: {own}")
    assert len(site.config.defaults.exceptions) == count
    assert site.config.defaults.exceptions[0].user == [["root"]]


def test_a_key_with_no_value_keeps_the_shared_one(site):
    write(site, "defaults:\nrules:\n")
    assert len(site.config.rules) == 2
    assert len(site.config.defaults.exceptions) == 1


def test_a_later_file_wins_and_one_that_two_files_include_is_read_once(site):
    files = {
        "a": "include: base.yaml\nevery: 2m\nretention: 1d",
        "b": "include: base.yaml\nretention: 2d",
        "base": POLICY,
    }
    write(site, policy="include: [a.yaml, b.yaml]", **files)
    assert site.config.every == 120
    assert site.config.retention == 2 * 86400
    assert len(site.config.defaults.exceptions) == 1


def test_a_relative_path_starts_from_the_file_that_names_it(site):
    write(site, "mail: {password_file: secret, username: u}")
    config = site.config
    assert config.mail.folder == site.folder / "shared" / "mail"
    assert config.mail.password_file == site.folder / "secret"
    assert config.state == site.folder / "alerter.db"


@pytest.mark.parametrize(
    ("own", "policy", "place"),
    [
        ("", POLICY.replace("advice", "advise"), 'policy.yaml:7:44: unknown key "advise"'),
        ("", POLICY.replace("5m", "5"), "policy.yaml:1:8:"),
        ("", POLICY.replace("< 1%", "< 1", 1), "policy.yaml:7:32:"),
        ("", POLICY + "every: 1m", 'policy.yaml:11:1: "every" is repeated'),
        ("", "a: [", "policy.yaml:1:5: not valid YAML"),
        ("", "# nothing", 'policy.yaml:1:1: expected "key: value" lines'),
        ("defaults: {except: {usr: a}}", POLICY, 'rules.yaml:3:21: unknown key "usr"'),
        ("defaults: {except: {user: a}}", POLICY.replace("user", "usr"), "policy.yaml:5:12:"),
        ("mail: {port: x}", POLICY, "rules.yaml:3:14:"),
        ("", "include: ../rules.yaml", 'policy.yaml:1:10: "include" goes in a circle'),
        ("", "include: [none.yaml]", "policy.yaml:1:11:"),
        ("", "include: .", "is not a file"),
        ("", "include: {a: b}", '"include" takes the name of a file'),
    ],
    ids=lambda text: text[:40],
)
def test_a_mistake_is_named_with_its_own_file_and_line(site, own, policy, place):
    write(site, own, policy)
    assert place in complaint(site)


def test_a_warning_names_the_included_file(site):
    write(site, "defaults: {except: {user: ada}}", POLICY.replace("root", "ada ben"))
    assert any("policy.yaml:5:18:" in each for each in site.config.warnings())


def test_depth_number_and_size_are_limited(site):
    chain = {f"f{number}": f"include: f{number + 1}.yaml" for number in range(9)}
    write(site, policy="include: f0.yaml", **chain)
    assert "nested more than 5 deep" in complaint(site)
    names = f"include: [{', '.join(f'f{number}.yaml' for number in range(10))}]"
    write(site, policy=names, **{f"f{number}": "every: 1m" for number in range(10)})
    assert "more than 10 files" in complaint(site)
    write(site, policy=names, f1="#" * 512 * 1024)
    assert "larger than 512 KB in all" in complaint(site)


def test_a_file_that_is_missing_or_unfit_is_still_watched(site):
    write(site, policy="include: none.yaml")
    assert [path.name for path in files_of(site.path)] == ["rules.yaml", "policy.yaml", "none.yaml"]


def test_rule_tests_and_against_read_included_files(story):
    site, folder = story.site, story.site.folder
    (folder / "policy.yaml").write_text(f"rules: {{idle: {{{IDLE}}}}}")
    (folder / "old-policy.yaml").write_text(f"rules: {{older: {{{IDLE}}}}}")
    site.configure(include="old-policy.yaml")
    old = site.path.rename(folder / "old.yaml")
    site.configure(include="policy.yaml")
    job, expect = "{gpus: 1, use: {gpu.util: 0% for 70m}}", "{at: 1h, rule: idle}"
    (folder / "t.yaml").write_text(f"tests: {{name: t, jobs: {job}, expect: {expect}}}")
    assert "1 passed" in site.run("test", folder / "t.yaml").out
    began = story.now
    story.start(gpu="0%")
    story.run("70m")
    result = site.run("dry-run", "--since", began, "--until", story.now, "--against", old)
    assert result.status == 0, result.err
    assert "The old rules would have sent 1 mail." in result.out


@pytest.mark.parametrize(
    ("model", "price"), [("a100-80gb", 2), ("a100-40gb", 1), ("h100", 5), ("v100", 3)]
)
def test_a_clusters_own_pattern_of_prices_wins(site, model, price):
    shared = 'prices: {gpu_hour: {"a100*": 1, "h*": 4, default: 3}}'
    write(site, 'prices: {gpu_hour: {"*80gb": 2, "h*": 5}}', shared)
    assert site.config.policy.prices.of_gpu(model) == price
