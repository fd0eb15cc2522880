"""Fuzz the parsers of markers, chunks, blocks and directories.

    python -m fuzz.formats --seconds 300 --seed 1 [--only .png]

Each mutant must get a verdict: no exception, no slow answer, and facts that fit their table. One
that is kept without running Pillow or OpenCV must load in both. Mutants that break these rules
are saved in --out. If a decoder crashes the process, the last mutant is there as "current".
"""

import argparse
import faulthandler
import io
import os
import random
import struct
import sys
import time
import traceback
import warnings
import zlib
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from preflight.model.facts import RECORD
from tests.decode import slides
from tests.decode.specimens import KINDS
from tests.decode.support import chunk, look, rules
from tests.support import picture

SLOW_SECONDS = 3
EDGES = (b"\0", b"\1", b"\2", b"\xff", b"\x7f", b"\x80", b"\0\0", b"\xff\xff", b"\xff\xff\xff\xff")
CHUNKS = b"IHDR PLTE IDAT IEND tRNS gAMA cHRM sRGB iCCP tEXt zTXt iTXt bKGD pHYs sBIT hIST sPLT tIME eXIf acTL fcTL fdAT cICP abCd ABCD"  # noqa: E501
SEGMENTS = (b"", b"JFIF\0", b"JFXX\0", b"Exif\0\0II*\0\x08\0\0\0", b"ICC_PROFILE\0", b"Adobe")
SEGMENTS += (b"MPF\0II*\0\x08\0\0\0", b"Photoshop 3.0\x008BIM")


def mutate_bytes(content, chance):
    # Headers and directories, where the parsers work, are at either end.
    near = int(chance.expovariate(1 / 150)) % len(content)
    at = chance.choice((near, near, len(content) - 1 - near, chance.randrange(len(content))))
    length = chance.choice((1, 1, 2, 4, 30))
    new = chance.choice((chance.randbytes(length), chance.choice(EDGES), bytes(length)))
    return chance.choice(
        (
            content[:at] + new + content[at + len(new) :],
            content[:at] + new + content[at + len(new) :],
            content[:at] + bytes([content[at] ^ 1 << chance.randrange(8)]) + content[at + 1 :],
            content[:at] + new + content[at:],
            content[:at] + content[at + length :],
        )
    )


def mutate_chunks(content, chance):
    """With right checksums, so that the mutant gets past them."""
    chunks, position = [], 8
    while position + 12 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, position)
        chunks.append((kind, content[position + 8 : position + 8 + length]))
        position += length + 12
    if not chunks:
        return content
    at, action = chance.randrange(len(chunks)), chance.randrange(5)
    kind, body = chunks[at]
    if action == 0:
        del chunks[at]
    elif action == 1:
        chunks.insert(chance.randrange(len(chunks)), chunks[at])
    elif action == 2:
        junk = chance.randbytes(chance.choice((0, 1, 2, 3, 4, 6, 8, 9, 26, 32)))
        body = chance.choice((junk, b"key\0" + junk, b"key\0\0" + zlib.compress(junk)))
        chunks.insert(at, (chance.choice(CHUNKS.split()), body))
    elif body:
        chunks[at] = (kind, mutate_bytes(body, chance))
    return content[:8] + b"".join(chunk(*each) for each in chunks)


def insert_segment(content, chance):
    body = chance.choice(SEGMENTS) + chance.randbytes(chance.choice((0, 1, 2, 5, 8, 20)))
    marker = chance.choice((0xE0, 0xE1, 0xE2, 0xED, 0xEE, chance.randrange(256)))
    before = chance.choice((b"\xff\xdb", b"\xff\xc4", b"\xff\xda", b"\xff\xd9"))
    segment = struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body
    return content.replace(before, segment + before, 1)


def mutate(name, content, chance):
    structured = {"png": mutate_chunks, "jpg": insert_segment}.get(name[-3:], mutate_bytes)
    for _ in range(chance.choice((1, 1, 2, 4))):
        content = chance.choice((mutate_bytes, structured))(content, chance) or b"\0"
    return content


def check(name, path, is_mask):
    content = path.read_bytes()
    started = time.process_time()
    decoded = look(content, name, is_mask=is_mask, memory_limit=300 << 20)
    assert time.process_time() - started < SLOW_SECONDS, "slow"
    record = np.zeros((), RECORD)
    for field in ("width", "height", "channels", "frames", "levels", "mpp", "format", "dtype"):
        record[field] = getattr(decoded, field)
    assert decoded.whole or len(decoded.observed) == 1, "no verdict"
    assert not decoded.whole or decoded.reduced.size, "no picture"
    assert not (decoded.whole and is_mask) or decoded.mask_values, "no mask values"
    warned = {rule.partition("/")[0] for rule in rules(decoded)}
    warned &= {"loader-failed", "loader-risk", "huge-image"}
    is_slide = decoded.levels > 1 or decoded.format in ("SVS", "NDPI", "DICOM")
    if decoded.whole and not warned and not is_slide:
        Image.open(io.BytesIO(content)).convert("RGB")
        assert cv2.imread(str(path)) is not None, "OpenCV fails"
    return decoded.observed[0][0] if decoded.observed else "ok"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="Only the specimens whose name holds this.")
    parser.add_argument("--out", type=Path, default=Path("fuzz-findings"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    seeds = {kind.name: kind.build(picture(1, (40, 24))) for kind in KINDS}
    seeds |= {name: build(picture(2, (512, 64))) for name, build in slides.BUILDERS.items()}
    names = [name for name in seeds if options.only in name]
    warnings.simplefilter("ignore")
    faulthandler.enable(sys.stdout)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # The decoders complain there without end.
    chance, verdicts, faults = random.Random(options.seed), Counter(), Counter()
    deadline = time.monotonic() + options.seconds
    while time.monotonic() < deadline:
        name = chance.choice(names)
        content = mutate(name, seeds[name], chance)
        (options.out / "current").write_bytes(content)
        try:
            verdicts[check(name, options.out / "current", chance.random() < 0.2)] += 1
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            fault = (Path(name).suffix, Path(place.filename).name, place.lineno)
            faults[fault] += 1
            if faults[fault] <= 2:
                saved = options.out / f"{options.seed}-{faults.total()}-{name}"
                saved.write_bytes(content)
                print(f"{saved}: {fault[1]}:{fault[2]} {error!r:.150}", flush=True)
    print(f"{verdicts.total()} mutants: {dict(verdicts)}; {faults.total()} faults")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
