"""What the docs show works."""

import re

import pytest
from ruamel.yaml import YAML

from docs import generate_keys
from tests.support.servers import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLES = [
    pytest.param(block, id=f"{page.name}-{number}")
    for page in PAGES
    for number, block in enumerate(
        re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.S | re.M), 1
    )
]
AROUND = {
    "jobs": "{source: slurm}",
    "metrics": "{url: 'http://127.0.0.1:1', database: telegraf, preset: telegraf}",
    "mail": "{folder: mail, domain: example.edu, admins: ops@example.edu, sponsors: sponsors.txt}",
}


@pytest.mark.parametrize("example", EXAMPLES)
def test_every_example_passes_check(site, example):
    for name in "sponsors.txt", "addresses.txt":
        (site.folder / name).write_text("ada: ada@example.edu\n")
    given = YAML(typ="base").load(example)
    rest = "".join(f"{key}: {value}\n" for key, value in AROUND.items() if key not in given)
    site.path.write_text(example + rest)
    result = site.run("check")
    assert result.status == 0, result.err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            prose = re.sub(r"^```.*?^```", "", target.read_text(), flags=re.S | re.M)
            headings = re.findall(r"^#+ (.*)", prose.lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_test_file_that_a_page_names_exists(page):
    named = re.findall(r"(?<![\w/])tests/[\w/-]+(?:\.py)?", page.read_text())
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_page_of_keys_is_current():
    written = generate_keys.PAGE.read_text(encoding="utf-8")
    assert written == generate_keys.render(), f"run {generate_keys.COMMAND}"


@pytest.mark.parametrize("model", generate_keys.SECTIONS, ids=lambda model: model.__name__)
def test_every_key_has_a_description(model):
    described = {
        name
        for listed in model.__mro__
        if listed in generate_keys.SECTIONS
        for name, text in generate_keys.descriptions(listed).items()
        if text
    }
    assert set(model.model_fields) == described


@pytest.mark.parametrize(
    "row",
    [
        "| `every` | duration | `1m` |",
        "| `cache_limit` | size | `8GB` |",
        "| `coverage` | percentage | `80%` |",
        "| `timezone` | zone | the host's |",
        "| `when` | list of condition | required |",
        "| `except` | list of [selector](#selector) |  |",
    ],
)
def test_the_page_of_keys_gives_values_as_an_admin_writes_them(row):
    assert row in generate_keys.PAGE.read_text(encoding="utf-8")
