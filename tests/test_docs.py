import re
import subprocess
import sys

import pytest
from support import ROOT, nnlab

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_readmes_config_gives_its_summary(tmp_path):
    readme = (ROOT / "README.md").read_text()
    (tmp_path / "tiny.yaml").write_text(re.search(r"```yaml\n(.*?)```", readme, re.DOTALL)[1])
    shown = re.search(r"\$ nnlab summary tiny.yaml\n(.*?)```", readme, re.DOTALL)[1]
    assert shown.split() == nnlab("summary", "tiny.yaml").out.split()


def headings(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists() and (not heading or heading in headings(target)), (name, heading)


def test_the_reference_pages_are_those_of_the_code(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/write_reference.py", tmp_path], check=True)
    for name in ("settings.md", "commands.md"):
        assert (tmp_path / name).read_text() == (ROOT / "docs" / name).read_text(), "run `make reference`"


def test_every_shipped_config_is_documented():
    networks = (ROOT / "docs/networks.md").read_text()
    assert [path.stem for path in (ROOT / "configs").glob("*.yaml") if f"`{path.stem}`" not in networks] == []
