import re
from pathlib import Path

import pytest

from zoo import registry
from zoo.folder import read_manifest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("name", registry.MODELS)
def test_the_readme_has_the_measured_headline(name):
    (row,) = (
        line for line in (ROOT / "README.md").read_text().splitlines() if line.startswith(f"| [`{name}`]")
    )
    headline = read_manifest(registry.locate(name)).headline
    assert f"{headline.name} {headline.text()}" in row


def test_no_link_is_broken():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [
        (page, link)
        for page in pages
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    ]
    assert len(links) > 20 and not [link for page, link in links if not (page.parent / link).exists()]
