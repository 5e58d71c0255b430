"""What the docs show works."""

import re

import pytest
from ruamel.yaml import YAML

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
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
