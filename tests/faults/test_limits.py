"""Input past a stated limit is refused with its place and the limit; what sites bring is not."""

import pytest

HEAD = """jobs: {source: file, path: jobs.json}
metrics: {url: "http://127.0.0.1:9", database: d, preset: telegraf, interval: 10s}
"""


def rule(text):
    return f"rules: {{idle: {{{text}}}}}"


def listed(items):
    return f"[{', '.join(items)}]"


LAUGHS = "a0: &a0 x\n" + "".join(
    f"a{n + 1}: &a{n + 1} {listed([f'*a{n}'] * 9)}\n" for n in range(12)
)
KEYS = ", ".join(f"k{n}: 1" for n in range(500))
PAST = {
    "size": ("#" * 512 * 1024, "larger than 512 KB"),
    "nesting": ("a: " + "[" * 100, "nested more than 20 deep"),
    "aliases": (LAUGHS, "aliases expand to over 50,000 values"),
    "an alias of itself": ("a: &a [*a]", "or 20 levels"),
    "a merge of itself": ("a: &a {<<: *a}", "or 20 levels"),
    "merges": (f"a: &a {{{KEYS}}}\nb: {{<<: {listed(['*a'] * 500)}}}", "over 50,000 values"),
    "rules": ("rules:\n" + "".join(f" r{n}: {{}}\n" for n in range(201)), "the most is 200"),
    "many host lists": (
        rule(f"when: cpus > 1, match: {{node: {['n[1-199999]'] * 1000}}}"),
        "all host lists together name at most 400,000",
    ),
    "a host list": (rule("when: cpus > 1, match: {node: 'n[1-999999999]'}"), "at most 200,000"),
    "a condition": (rule("when: " + "cpus > 1 or " * 99 + "cpus > 1"), "at most 1000 characters"),
    "a window": (rule("when: mean(cpu.util) < 1% over 15d"), "from 1 s to 14 d"),
    "a window's samples": (rule("when: mean(cpu.util) < 1% over 12d"), 'or raise "interval"'),
}


@pytest.mark.parametrize("name", PAST)
def test_past_the_limit_on(site, name):
    text, words = PAST[name]
    site.path.write_text(HEAD + text)
    result = site.run("check")
    (line,) = result.err.splitlines()
    assert result.status == 2
    assert line.startswith(f"{site.path}:") is True
    assert words in line


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("- x\n" * 60_000, "50001:1"),
        ("k: x\n" * 30_000, "25001:1"),
        ("[" + "x," * 60_000, "1:100001"),
    ],
    ids=["items", "keys", "commas"],
)
def test_too_many_values_are_refused_without_parsing_them(site, text, place):
    site.path.write_text(text)
    (line,) = site.run("check").err.splitlines()
    assert line.startswith(f"{site.path}:{place}: ")
    assert line.endswith("it holds over 50,000 values")


def test_a_flood_of_errors_is_cut_short(site):
    site.path.write_text(HEAD + "".join(f"k{n}: 1\n" for n in range(600)))
    assert len(site.run("check").err.splitlines()) == 500


def test_a_large_sites_file_is_within_them(site):
    spared = f"defaults: {{except: {{user: {listed(f'user{n}' for n in range(3000))}}}}}\n"
    rules = (f" r{n}: {{when: mean(cpu.util) < {n}% over 7d}}\n" for n in range(1, 60))
    site.path.write_text(f"{HEAD}{spared}rules:\n{''.join(rules)}")
    assert site.run("check").status == 0


def test_rules_that_need_more_cache_than_allowed_fetch_nothing_until_mended(rig):
    rig.job("ada")
    rig.job("bob", None, gres="gpu:a100:8(IDX:0-7)")
    rig.site.configure(cache_limit="2MB")
    rig.site.rule("mean(gpu.util) < 5% over 1d")
    rig.to_influx.down()
    rig.start()
    rig.cycles(2)
    (line,) = rig.complaints
    assert "of cache for these jobs" in line
    assert line.endswith('raise "cache_limit" (2 MB)')
    rig.to_influx.mend()
    rig.site.rule("mean(gpu.util) < 5% over 20s")
    rig.mails("ada")
