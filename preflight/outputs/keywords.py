"""Remedies are worded for the command line. This rewords them for a caller in Python."""

import html
import json
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager

from preflight.errors import PreflightError
from preflight.model.settings import OPTIONS, flag

_NAMES = {flag(name): name for name in OPTIONS if name not in ("staged", "fail_on")}
_OTHERWISE = {
    "--export": "report.export()",
    "--export-copies": "copies=True",
    "--export-links": "copies=False",
    "--no-cache": "cache=False",
    "--cache-dir": "cache=",
    "--storage-option": "storage_options=",
    "--out": "out=",
}
_FLAG = r"--[a-z]+(?:-[a-z]+)*(?![\w=/-]|\.\w)"
_QUOTED = r"""(?:'[^'\n]*'|"[^"\n]*")+"""
_WORD = r"(?!--)[\w./{~](?:\S*[\w}/])?"
_ONE = re.compile(rf"({_FLAG})(?: ({_QUOTED}|{_WORD}))?")
# Several flags in a row become several keywords of one call.
_RUN = re.compile(rf"(?<![^\s(`]){_ONE.pattern}(?: {_ONE.pattern})*")
# The plain words that follow a flag in a sentence, and are not its value.
_PROSE = (
    "a allows alone also an and are as at both but can cannot checked does for from function "
    "gives has holds if in is it its keeps lists loads makes manifest may must names needs nor on "
    "or says shows so states take takes that the them times to too was when where which will with"
)
_MARKUP = re.compile(r"(<style.*?</style>|<[^>]*>)", re.DOTALL)


def in_keywords(text: str) -> str:
    return _RUN.sub(_reword, text) if "--" in text else text


def in_keywords_html(page: str) -> str:
    parts = _MARKUP.split(page)
    parts[::2] = [
        html.escape(in_keywords(html.unescape(text))) if "--" in text else text
        for text in parts[::2]
    ]
    return "".join(parts)


@contextmanager
def errors_in_keywords() -> Iterator[None]:
    try:
        yield
    except PreflightError as error:
        error.args = (in_keywords(error.message.text(keywords=True)),)
        raise


def _reword(run: re.Match[str]) -> str:
    text, values = "", dict[str, list[str]]()

    def flush() -> str:
        keywords = ", ".join(_keyword(name, given) for name, given in values.items())
        values.clear()
        return f" {keywords}" if keywords else ""

    for typed, word in _ONE.findall(run[0]):
        name = _NAMES.get(typed)
        if name and OPTIONS[name].metavar and word and word not in _PROSE.split():
            values.setdefault(name, []).append(shlex.split(word)[0] if word[0] in "'\"" else word)
        else:
            bare = _OTHERWISE.get(typed, typed)
            if name:
                bare = f"{name}=" if OPTIONS[name].metavar else f"{name}=True"
            text += f"{flush()} {bare} {word}".rstrip()
    return (text + flush())[1:]


def _keyword(name: str, values: list[str]) -> str:
    is_number = len(values) == 1 and re.fullmatch(r"[1-9]\d*(\.\d+)?", values[0])
    if is_number and OPTIONS[name].metavar in ("N", "S"):
        return f"{name}={values[0]}"
    literals = ", ".join(json.dumps(each, ensure_ascii=False) for each in values)
    return f"{name}={literals}" if len(values) == 1 else f"{name}=[{literals}]"
