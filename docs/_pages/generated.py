"""Where the pages that are made from the source go. Git ignores the folder."""

import shutil
from pathlib import Path

DOCS = Path(__file__).parents[1]


def fresh_folder(name: str) -> Path:
    """An empty folder, so that no page outlives what it described."""
    folder = DOCS / "generated" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder
