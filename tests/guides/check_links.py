"""Checks that each relative link in README.md and docs/ leads to a file, and to a heading if it names one.

Usage: check_links.py [FOLDER], where the folder holds both, and is by default the source tree.
"""

import sys
from pathlib import Path

import markdown


def resolves(page: Path, link: str) -> bool:
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in markdown.anchors(target.read_text("utf-8")))


def main() -> None:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else markdown.ROOT
    pages = [root / "README.md", *sorted((root / "docs").rglob("*.md"))]
    broken = [f"{page.relative_to(root)}: broken link {link}"
              for page in pages for link in markdown.links(page.read_text("utf-8"))
              if "://" not in link and not resolves(page, link)]
    if broken:
        sys.exit("\n".join(broken))


if __name__ == "__main__":
    main()
