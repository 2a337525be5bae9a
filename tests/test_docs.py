"""The Python examples of the docs run, each page's in order, in a folder with the files that they name."""

import re
import shutil
from pathlib import Path

import pytest
from signals import cut, write_wav

from ubmfast.cli.demo import BULLETIN

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path, monkeypatch, bulletin, truth):
    monkeypatch.chdir(tmp_path)
    write_wav(tmp_path / "news.wav", bulletin)
    write_wav(tmp_path / "anna.wav", cut(bulletin, truth[0]))
    shutil.copy(BULLETIN.with_suffix(".rttm"), "news.rttm")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)), names)
    assert "ubmfast" in names


def test_links_lead_somewhere():
    for page in PAGES:
        for target, heading in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
            assert not heading or f"#-{heading}\n" in (page.parent / target).read_text().lower().replace(" ", "-")
