import re
import shlex

import pytest
from support import ROOT, nnlab

from nnlab.config.recipe import Recipe
from nnlab.config.sections import Data, Model

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_tutorials_commands_print_what_it_shows():
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    steps = "".join(blocks).split("$ nnlab ")[1:]
    assert len(steps) > 10
    for command, *shown in map(str.splitlines, steps):
        result = nnlab(*shlex.split(command))
        assert [line for line in shown if line not in result.out + result.err] == [], command


def test_the_readmes_config_gives_its_summary(tmp_path):
    readme = (ROOT / "README.md").read_text()
    (tmp_path / "tiny.yaml").write_text(re.search(r"```yaml\n(.*?)```", readme, re.DOTALL)[1])
    shown = re.search(r"\$ nnlab summary tiny.yaml\n(.*?)```", readme, re.DOTALL)[1]
    assert shown.split() == nnlab("summary", "tiny.yaml").out.split()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_setting_and_shipped_config_is_documented():
    reference, networks = ((ROOT / f"docs/{name}.md").read_text() for name in ("config", "networks"))
    assert [
        key for section in (Data, Model, Recipe) for key in section.model_fields if f"`{key}`" not in reference
    ] == []
    assert [path.stem for path in (ROOT / "configs").glob("*.yaml") if f"`{path.stem}`" not in networks] == []
