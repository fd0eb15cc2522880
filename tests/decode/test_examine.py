import csv
import gzip
import importlib.util
import io
import random

import numpy as np
import pytest

from preflight.decode import picture as picture_module
from preflight.decode.canvas import Canvas
from preflight.decode.examine import examine
from preflight.message import Foreign
from preflight.model.observations import Failure
from tests.decode.specimens import KINDS
from tests.decode.support import (
    REJECTED,
    MemorySource,
    encode,
    job,
    look,
    look_at,
    message,
    png,
    rules,
    tiff,
)
from tests.support import SHARED, needs_shared, picture


def saved(save):
    buffer = io.BytesIO()
    save(buffer, np.zeros(3))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "what"),
    [
        (b"\n<!DOCTYPE html><title>404</title>", "a web page"),
        (b'<?xml version="1.0"?><Error>AccessDenied</Error>', "XML"),
        (b'{"error": "rate limit"}', "JSON"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00", "Git LFS"),
        (b"\0\5\x16\7\0\2\0\0Mac OS X", "macOS ._"),
        (bytes(5000), "only zeros"),
        (b"Not found", "text"),
        (gzip.compress(b"anything"), "an archive"),
        (random.Random(0).randbytes(999), "no known image format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_image_is_named(content, what):
    decoded = look(content, "a.jpg")
    assert rules(decoded) == {"not-an-image"} and what in message(decoded)


@pytest.mark.parametrize(
    ("content", "name", "what"),
    [
        (saved(np.savez), "a.npz", ".npz"),
        (b"\x5c\1\0\0".ljust(344, b"\0") + b"ni1\0", "a.hdr", "NIfTI"),
        (b"\0\0\0\x20ftypisom\0\0\2\0", "a.mp4", "a video"),
        (b"FUJIFILMCCD-RAW 0201", "a.raf", "camera raw"),
        (tiff(np.zeros((8, 8), "u1")), "a.NEF", "camera raw"),
        (b'<svg xmlns="http://www.w3.org/2000/svg"/>', "a.svg", "SVG"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n", "a.eps", "PostScript"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_known_format_that_is_not_read_is_named_and_never_called_damaged(content, name, what):
    decoded = look(content, name)
    assert rules(decoded) == {"missing-codec"} and what in message(decoded)


def test_an_empty_file():
    assert rules(look(b"", "a.png")) == {"empty-file"}


def test_only_a_name_that_promises_another_format_is_wrong():
    content = encode(picture(1), "PNG")
    for name in ("a.JPG", "a.tif", "a.ppm"):
        assert rules(look(content, name)) == {"wrong-extension"}
    for name in ("a.PNG", "a", "1.2.840.17", "photos.jpg/a"):
        assert look(content, name).observed == []


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_a_fault_in_preflight_is_not_reported_as_damage(kind, monkeypatch):
    def fault(*arguments):
        raise ValueError("a fault of our own")

    monkeypatch.setattr(Canvas, "add", fault)
    monkeypatch.setattr(picture_module, "_LARGEST_UNREDUCED", -1)
    with pytest.raises(ValueError, match="our own"):
        look(kind.build(picture(1, (24, 16))), kind.name)


@pytest.mark.parametrize("name", ["RGB.png", "raw.tif", "RGB.bmp", "raw.ppm"])
def test_a_failing_disk_is_not_reported_as_damage(name):
    class Failing(MemorySource):
        def _fetch(self, offset, length):
            if offset + length > 5000:
                raise Failure("storage-error", "The disk failed.")
            return super()._fetch(offset, length)

    (kind,) = (kind for kind in KINDS if kind.name == name)
    source = Failing(kind.build(picture(1, (400, 400))) + bytes(9 << 20), name)
    assert not examine(source, job()).whole
    assert source.failure.observation == "storage-error"  # The worker reports this instead.


@needs_shared
@pytest.mark.parametrize("folder", ["cases", "formats"])
def test_the_public_files_get_their_verdicts(folder):
    root, wrong = SHARED / "data" / folder, []
    has_heif = importlib.util.find_spec("pillow_heif")
    with (root / "expected.csv").open(encoding="utf-8") as handle:
        rows = [row for row in csv.DictReader(handle) if has_heif or "heic/" not in row["path"]]
    for row in rows:
        decoded = look_at(root / row["path"])
        found = {rule.partition("/")[0] for rule in rules(decoded)}
        found |= {"multi-frame"} if decoded.frames > 1 else set()
        verdict = "drop" if found & REJECTED else "keep" if decoded.whole else "unchecked"
        size = (str(decoded.width), str(decoded.height))
        right = verdict == row["expect"] and (not row["rule"] or found & {*row["rule"].split("|")})
        right = right and (
            verdict == "drop" or row["width"] == "" or size == (row["width"], row["height"])
        )
        if not right and row["expect"] != "either":
            wrong.append((row["path"], decoded.observed))
    assert wrong == []


def test_a_message_keeps_its_remedy_and_its_options_apart():
    ((_, said),) = look(b"%PDF-1.7", "a.pdf").observed
    assert said.seen() == "This is a PDF document, which preflight does not read."
    assert said.advice().endswith("with --loader module:function.")
    assert said.advice(keywords=True).endswith('with loader="module:function".')


def test_the_words_of_a_library_are_marked_as_foreign():
    ((_, said),) = look(png(4, 4, b"\x78\x9c\xff\xff"), "a.png").observed
    assert Foreign("invalid block type") in said.parts
    assert said.advice() == "Replace it with a good copy."
