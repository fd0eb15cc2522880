"""Say where the user's own code failed, and which data files it had opened."""

import os
import site
import sys
import sysconfig
import traceback
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any

from preflight.decode.failure import reason
from preflight.model.extensions import IMAGE_EXTENSIONS
from preflight.model.loads import context
from preflight.model.wording import shorten

_PACKAGE = os.path.join(Path(__file__).parents[2], "")
_LIBRARIES = tuple(
    os.path.join(folder, "")
    for folder in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
    if folder != sys.prefix
)
_NO_DATA = (*_LIBRARIES, _PACKAGE, "/proc/", "/sys/", "/dev/", "/etc/")
_CODE = (".py", ".pyc", ".so", ".pyd")
_MOST_FILES, _LONGEST_PATH = 3, 160


def _frames(error: BaseException) -> list[tuple[FrameType, int]]:
    """The user's own, or else those of libraries. The innermost is last."""
    frames = [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_code.co_filename.startswith((_PACKAGE, "<frozen"))
    ]
    return [
        each for each in frames if not each[0].f_code.co_filename.startswith(_LIBRARIES)
    ] or frames


def place(error: BaseException) -> str:
    """With a leading space, or nothing."""
    if not (frames := _frames(error)):
        return ""
    code, line = frames[-1][0].f_code, frames[-1][1]
    file = os.path.basename(code.co_filename)
    if "ipykernel" in code.co_filename or "<ipython" in code.co_filename:
        return f" at line {line} of its cell, in {code.co_name}"
    return f" at {shorten(file)}:{line}, in {code.co_name}"


def cause(error: BaseException) -> str:
    """What equal failures share."""
    return f"{type(error).__name__}{place(error)}"


def raised(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"tried to exit{place(error)}"
    said, kind = shorten(reason(error), 240), type(error).__name__
    return f"raised {kind}{'' if said == kind else f' ({said})'}{place(error)}"


class OpenedFiles:
    """Python reports each open(). Native libraries do not, so the commonest one is wrapped."""

    def __init__(self, on_change: Callable[[str], None]) -> None:
        import cv2

        self._paths: list[str] = []
        self._more = False
        self._on_change = on_change
        self.sentence = ""
        self._seed: int | None = None
        sys.addaudithook(self._audit)
        imread = cv2.imread

        def watched_imread(filename: Any, *arguments: Any, **keywords: Any) -> Any:
            self._add(filename)
            return imread(filename, *arguments, **keywords)

        cv2.imread = watched_imread

    def begin(self, seed: int | None) -> None:
        self._paths, self._more, self._seed = [], False, seed
        self._tell("")

    def add_named_in(self, error: BaseException) -> None:
        """A file that a native library opened is still named by a variable of the user's."""
        for frame, _ in [] if self._paths else _frames(error):
            for value in list(frame.f_locals.values()):
                suffix = os.path.splitext(value)[1] if isinstance(value, str | Path) else ""
                if suffix[1:].lower() in IMAGE_EXTENSIONS:
                    self._add(value)

    def beyond(self, said: str) -> str:
        """The sentence, unless these words name the files already."""
        return "" if all(path in said for path in self._paths) else self.sentence

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._add(arguments[0])

    def _add(self, path: object) -> None:
        if self._more or not isinstance(path, str | bytes | os.PathLike):
            return
        name = os.fsdecode(path)
        if name in self._paths or name.endswith(_CODE) or name.startswith(_NO_DATA):
            return
        self._more = len(self._paths) == _MOST_FILES
        self._paths += [] if self._more else [name]
        names = ", ".join(shorten(each, _LONGEST_PATH) for each in self._paths)
        self._tell(f"It reads {names}{' and more' * self._more}.")

    def _tell(self, sentence: str) -> None:
        self.sentence = sentence
        self._on_change(context(sentence, self._seed))
