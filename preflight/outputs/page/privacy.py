"""The page gets sent around, so it names no place outside the dataset's root."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from preflight.message import FilePath, Foreign, Option, Part, Text
from preflight.model.result import Result
from preflight.model.review import ELSEWHERE, path_ending
from preflight.model.summary import Summary
from preflight.model.wording import redact
from preflight.outputs.escaping import last_part

_START = r"(?:[A-Za-z][\w+.-]*:[/\\]|~?[/\\]|\.\.[/\\])"  # A URL, a drive, the top, or upwards.
_OUTSIDE = re.compile(_START)
_WORD_START = r"""(?<![^\s'"`(\[=,])"""
_FOLDER_END = r"(?:[/\\]|\.\.\.)"  # A long path may have been cut inside a folder's name.
# Only for the words of other programs and for the values of options, which have no parts.
_FOLDERS_IN_TEXT = re.compile(
    rf"""(?<=(['"`])){_START}[^'"`]*{_FOLDER_END}(?=[^'"`]*\1)"""  # Between quotes, with spaces.
    rf"""|{_WORD_START}{_START}(?:[^\s'"]*{_FOLDER_END}|(?=\w))"""
)
_PLACE_OPTIONS = ("root", "against", "annotations", "cache", "reviewed")
_KNOWN_PATHS = 50  # The folders of so many are recognised in foreign text, despite spaces.
_DEEPEST = 99


def shareable(result: Result) -> Result:
    """Return the result with paths that start at the root, or else are cut to their ends."""
    findings, hider = result.findings, _PathHider(result)
    return replace(
        result,
        paths=hider.listed(result.paths),
        findings=replace(
            findings,
            messages=list(map(hider.text, findings.messages)),
            folders={code: hider.path(path) for code, path in findings.folders.items()},
        ),
        decisions=tuple(each._replace(path=hider.path(each.path)) for each in result.decisions),
        comparisons=[each._replace(path=hider.path(each.path)) for each in result.comparisons],
        summary=_shareable_summary(result.summary, hider),
    )


class _PathHider:
    """Hides the outer folders in paths, foreign words and options. A plain str stays as it is."""

    def __init__(self, result: Result) -> None:
        decided = [decision.path for decision in result.decisions]
        paths = [*result.paths, *result.findings.folders.values(), *decided]
        self._root = redact(result.root).rstrip("/\\")
        self._root_in_text = re.compile(rf"{_WORD_START}{re.escape(self._root)}[/\\](?=\w)")
        self._short = self._short_forms(paths)
        # Only a folder that is known can be told from a sentence, if its name has spaces.
        places = [self._root, result.summary.manifest, *islice(self._short, _KNOWN_PATHS)]
        known = {self._root, os.path.expanduser("~"), *map(_folder, places)}
        self._spaced_folders = sorted(
            (each for each in known if " " in each), key=len, reverse=True
        )

    def listed(self, paths: list[str]) -> list[str]:
        return [self._short.get(path, path) for path in paths] if self._short else paths

    def path(self, path: str) -> str:
        if path in self._short:
            return self._short[path]
        if not _OUTSIDE.match(path):
            return path
        # What stands before a cut in the last part may be the start of a folder's name.
        return self._from_root(path) or ELSEWHERE + last_part(path).rpartition("...")[2]

    def text(self, text: Text) -> Text:
        if isinstance(text, str):
            return text
        if all(isinstance(part, str) for part in (*text.parts, *text.remedy)):
            return text  # Most are, and there may be a million.
        return text.map(self._part)

    def option(self, option: Option) -> Option:
        return replace(option, value=self.value(option.name, option.value))

    def value(self, name: str, value: Any) -> Any:
        """Hide the paths in an option's value. Keys stay, since they name roles and rules."""
        if isinstance(value, list | tuple):
            return [self.value(name, each) for each in value]
        if isinstance(value, dict):
            return {key: self.value(name, each) for key, each in value.items()}
        if not isinstance(value, str):
            return value
        # A place is typed from the working folder, so even a relative one may lie outside the root.
        is_place = name in _PLACE_OPTIONS or _OUTSIDE.match(value)
        if is_place and last_part(value) != value:
            return ELSEWHERE + last_part(value)
        return self._foreign(value)

    def _part(self, part: Part) -> Part:
        match part:
            case FilePath():
                return FilePath(self.path(part.text))
            case Foreign():
                return Foreign(self._foreign(part.text))
            case Option():
                return self.option(part)
        return part

    def _foreign(self, words: str) -> str:
        words = redact(words)
        if self._root:
            words = self._root_in_text.sub("", words)
        for folder in self._spaced_folders:
            words = words.replace(folder, folder.replace(" ", "_"))
        return _FOLDERS_IN_TEXT.sub(ELSEWHERE, words)

    def _from_root(self, path: str) -> str:
        """Return the path relative to the root, or nothing if it lies outside."""
        prefix = self._root.replace("\\", "/") + "/"
        path = redact(path).replace("\\", "/")
        rest = path.removeprefix(prefix)
        return rest if path.startswith(prefix) and not _OUTSIDE.match(rest) else ""

    def _short_forms(self, paths: Sequence[str]) -> dict[str, str]:
        """Paths outside the root keep as few of their last parts as tell all the paths apart."""
        short = {path: self._from_root(path) for path in filter(_OUTSIDE.match, paths)}
        outside = [path for path, form in short.items() if not form]
        depth = _telling_depth(paths) if outside else 0
        for path in outside:
            ending = path_ending(path, depth)
            # ".../../a.png" would be read back as "a.png", and hides no folder.
            short[path] = path if path.startswith("..") and "/../" in ending else ending
        return short


def _shareable_summary(summary: Summary, hider: _PathHider) -> Summary:
    """Hide the paths in those fields of the summary that the page shows."""
    return replace(
        summary,
        manifest=last_part(summary.manifest),
        root=last_part(summary.root),
        flags=list(map(hider.option, summary.flags)),
        read_as=hider.text(summary.read_as),
        notices=list(map(hider.text, summary.notices)),
        notes=list(map(hider.text, summary.notes)),
        plan=summary.plan._replace(largest_path=hider.path(summary.plan.largest_path)),
        settings={name: hider.value(name, value) for name, value in summary.settings.items()},
        skipped={rule: hider.text(why) for rule, why in summary.skipped.items()},
    )


def _telling_depth(paths: Sequence[str]) -> int:
    """Find the least number of last parts by which all these paths differ."""
    distinct = {path_ending(path, _DEEPEST) for path in paths}
    for depth in range(1, _DEEPEST):
        if len({path_ending(path, depth) for path in distinct}) == len(distinct):
            return depth
    return _DEEPEST


def _folder(path: str) -> str:
    return path[: max(path.rfind("/"), path.rfind("\\"), 0)]
