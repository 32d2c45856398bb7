"""The code in the manual runs: each page's `python` blocks, in order, as one script in an empty folder."""

import re
from pathlib import Path

import pytest

from docs.reference import reference
from tests import scripts

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE))


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda page: page.name)
def test_code_runs(page, tmp_path):
    script = scripts.write(tmp_path / "page.py", code_of(page) + "\nprint('reached the end')\n")
    assert scripts.run(script).endswith("reached the end")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_reference_is_current():
    assert (ROOT / "docs" / "api.md").read_text(encoding="utf-8") == reference(), "Run: python -m docs.reference"
