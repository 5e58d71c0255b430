"""The cookbook's rules do what the page says."""

import re

import pytest

from alerter.cli import main
from tests.support.servers import ROOT

pytestmark = pytest.mark.slow

BOOK = ROOT / "docs" / "cookbook"
TESTS = sorted(BOOK.glob("*.test.yaml"))
PAGE = (ROOT / "docs" / "guide" / "cookbook.md").read_text()
RECIPES = dict(
    re.findall(r"\(\.\./cookbook/([\w-]+)\.test\.yaml\)\)\s+```yaml\n(.*?)```", PAGE, re.S)
)
# A rules file has these one-line settings above what the page shows.
SETTING = re.compile(r"(jobs|metrics|mail|allow_cancel|every): .*\n")


@pytest.mark.parametrize("path", TESTS, ids=lambda path: path.name)
def test_a_recipe_passes_its_tests(path, capsys):
    assert main(["test", str(path)]) == 0, capsys.readouterr()


@pytest.mark.parametrize("path", sorted({*BOOK.glob("*.yaml")} - {*TESTS}), ids=lambda p: p.name)
def test_a_recipe_is_valid_and_a_test_uses_it(path, capsys):
    assert main(["check", "-c", str(path)]) == 0, capsys.readouterr()
    assert any(f"config: {path.name}\n" in test.read_text() for test in TESTS)


@pytest.mark.parametrize("name", RECIPES)
def test_the_page_shows_the_rules_that_are_tested(name):
    assert (BOOK / f"{name}.test.yaml").read_text().startswith(f"config: {name}.yaml\n")
    settings, _, rules = (BOOK / f"{name}.yaml").read_text().partition("\n\n")
    assert rules == RECIPES[name]
    assert SETTING.sub("", settings + "\n") == ""


def test_no_rule_on_the_page_is_untested_and_no_test_is_left_off_it():
    tested = {path.name.removesuffix(".test.yaml") for path in TESTS}
    assert set(RECIPES) == {name for name in tested if not name.startswith("digest-")}
    assert len(RECIPES) == PAGE.count("```yaml") > 0
