"""The pages are written for the repository, so their links out of `docs/` are led back in.

The README opens the front page. A game's name leads to its page, and any other file to a listing.
"""

import re

from generated import DOCS, fresh_folder
from sphinx.application import Sphinx

ROOT = DOCS.parent
# A link from a page up to the root, and from there to a file.
OUTWARD = re.compile(r"\]\(((?:\.\./)+)((?:[\w/]+\.(?:py|cff))|LICENSE|CHANGELOG\.md)\)")
GAME = re.compile(r"\[`(\w+)`\]\(\.\./envs/catalogue/\w+\.py\)")
LANGUAGES = {".py": "python", ".cff": "yaml", ".md": "markdown", "": "text"}


def setup(app: Sphinx) -> None:
    # This comes after the other generated pages, which have such links too.
    app.connect("builder-inited", write_listings, priority=600)
    app.connect("source-read", lead_links_in)
    app.connect("env-get-outdated", lambda *_: ["index"])


def write_listings(app: Sphinx) -> None:
    folder = fresh_folder("files")
    pages = [_readme(), *(page.read_text("utf-8") for page in DOCS.rglob("*.md"))]
    for _, name in OUTWARD.findall("\n".join(pages)):
        file = ROOT / name
        listing = f"````{LANGUAGES[file.suffix]}\n{file.read_text('utf-8')}````"
        page = f"---\norphan: true\nnosearch: true\n---\n\n# `{name}`\n\n{listing}\n"
        (folder / _listing_of(name)).write_text(page, "utf-8")


def lead_links_in(app: Sphinx, page: str, source: list[str]) -> None:
    text = _readme() + source[0].partition("\n\n")[2] if page == "index" else source[0]
    text = GAME.sub(r"[`\1`](/generated/games/\1.md)", text)
    source[0] = OUTWARD.sub(lambda link: f"](/generated/files/{_listing_of(link[2])})", text)


def _listing_of(name: str) -> str:
    return re.sub(r"\W", "-", name) + ".md"


def _readme() -> str:
    """The README, with its links as they would be from `docs/`."""
    text = (ROOT / "README.md").read_text("utf-8")
    return re.sub(r"\]\((?!https?:|#)", "](../", text).replace("](../docs/", "](") + "\n"
