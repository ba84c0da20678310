"""The pages of the manual, and their blocks of code."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text(encoding="utf-8")
    for pattern in ["*.md", "docs/*.md", "examples/*.md"]
    for path in sorted(ROOT.glob(pattern))
}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def blocks(page):
    """The language and the text of each block."""
    return FENCE.findall(PAGES[page])


def program(page):
    """A page's blocks of Python, each of which goes on from the one before."""
    return "".join(text for language, text in blocks(page) if language == "python")


def prose(page):
    return FENCE.sub("", PAGES[page])
