"""Join the page's JavaScript modules into one script, since the page must be a single file.

The modules then share one scope, so no two may declare the same name at their top level.
"""

import re
from pathlib import Path

_FOLDER = Path(__file__).with_name("templates")
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


def page_script() -> str:
    """Put each module after those that it imports, in the order in which a browser runs them."""
    seen: set[str] = set()
    parts: list[str] = []

    def add(name: str) -> None:
        if name in seen:
            return
        seen.add(name)
        source = (_FOLDER / name).read_text("utf-8")
        for imported in _IMPORT.findall(source):
            add(imported)
        parts.append(_EXPORT.sub("", _IMPORT.sub("", source)))

    add("main.js")
    return "\n".join(parts)
