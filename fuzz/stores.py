"""Fuzz the parsers of TFRecord, tf.train.Example, tar, WebDataset, bcolz and npy.

    python -m fuzz.stores [SECONDS] [FIRST_SEED]

Any outcome but bytes or a Failure is printed with its seed, which repeats it.
"""

import gzip
import io
import json
import random
import sys
import tempfile
import time
import traceback
import zlib
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from preflight.model.observations import Failure
from preflight.storage.arrays.folder import BCOLZ_MARKER, FolderSource
from preflight.storage.container import absent
from preflight.storage.finder import container_kind
from preflight.storage.source import MemorySource, Source
from tests.storage import array_packing, packing

PICTURE = packing.jpeg(0, (8, 8))
WILD = [b"\xff" * 10, b"\x80" * 12, b"\0" * 8, b"\xff\xff\xff\xff\x0f", b"77777777777", b"-1"]
LONGEST_SECONDS = 1
ARRAYS = [array_packing.pictures(5, (8, 8)), np.arange(5.0), np.array([PICTURE] * 3)]
WILD_JSON = [0, -1, 3, 1 << 70, 1.5, None, "O", "S0", "(2,)u1", "u1,f4", [], [0], [7, 1 << 40], {}]


class Specimens(NamedTuple):
    examples: list[bytes]
    tar: bytes


def specimens(folder: Path) -> Specimens:
    features = {"image": PICTURE, "label": [-1, 300], "box": [0.5, 1.0], "name": [b"a", b"b"]}
    members = [("jpg", PICTURE), ("cls", b"1"), ("json", b'{"a": [1, {"b": null}], "cls": 2}')]
    keys = ["a", "long/" * 30 + "é"]
    packing.tar_of(folder / "a", [(f"{key}.{end}", data) for key in keys for end, data in members])
    long = {"image": PICTURE + bytes(20_000), "label": 1}
    return Specimens([*map(packing.example, (features, long))], (folder / "a").read_bytes())


def mutate(dice: random.Random, content: bytes) -> bytes:
    for _ in range(dice.randint(0, 3)):
        at = dice.choice([dice.randint(0, 40), len(content) - dice.randint(0, 90), -1])
        at = at if at >= 0 else dice.randint(0, len(content))
        new = dice.choice([dice.randbytes(1), dice.randbytes(1), dice.choice(WILD), b""])
        content = content[:at] + new + content[at + dice.choice([len(new)] * 5 + [0, 3, 1 << 20]) :]
    return content


def mutate_header(dice: random.Random, tar: bytes) -> bytes:
    """With a checksum that holds, or tarfile would look no further."""
    start = dice.choice([at for at in range(0, len(tar), 512) if tar[at + 257 :][:5] == b"ustar"])
    header, at = bytearray(tar[start : start + 512]), dice.choice([0, 124, 130, 156, 157, 345])
    new = dice.choice([*WILD, *(bytes([kind]) for kind in b"12SLKxg5")])
    header[at : at + len(new)] = new
    header[148:156] = b" " * 8
    header[148:155] = b"%06o\0" % sum(header)
    return tar[:start] + header + tar[start + 512 :]


def bcolz_folder(dice: random.Random) -> Source:
    files = array_packing.bcolz_files(dice.choice(ARRAYS), dice.choice([1, 2, 9]))
    name = dice.choice(list(files))
    if name.startswith("meta") and dice.random() < 0.7:
        stated = json.loads(files[name])
        files[name] = json.dumps(stated | {dice.choice([*stated]): dice.choice(WILD_JSON)}).encode()
    else:
        files[name] = mutate(dice, files[name])

    def opener(location: str) -> Source:
        if (content := files.get(location.removeprefix("a.bc/"))) is None:
            raise absent("No such file")
        return MemorySource(content, location)

    folder = FolderSource("a.bc", opener, lambda _: None)
    folder.marker = BCOLZ_MARKER
    return folder


def npy_file(dice: random.Random) -> Source:
    np.save(content := io.BytesIO(), np.asarray(dice.choice(ARRAYS), order=dice.choice("CF")))
    return MemorySource(mutate(dice, content.getvalue()), "a.npy")


def stream_of_records(dice: random.Random, given: Specimens) -> Source:
    if dice.random() < 0.6:  # Framed after the damage, a record reaches the parser of Examples.
        records = (mutate(dice, dice.choice(given.examples)) for _ in range(3))
        content, name = b"".join(map(packing.framed, records)), "a.tfrec"
    else:
        content, name = mutate_header(dice, given.tar), "a.tar"
    content = mutate(dice, content) if dice.random() < 0.4 else content
    if dice.random() < 0.3:
        content = mutate(dice, dice.choice([gzip.compress, zlib.compress])(content))
    return MemorySource(content, name)


def try_one(dice: random.Random, given: Specimens) -> str:
    array = dice.choice([bcolz_folder, npy_file, None, None])
    source = array(dice) if array else stream_of_records(dice, given)
    kind = container_kind(source)
    assert kind
    try:
        catalogue, container = kind(source).catalogue(), kind(source)
    except Failure:
        return "refused"
    items = list(catalogue.members)
    for field_name, field in catalogue.fields.items():
        assert (array and field.values is None) or len(field.values) == field.length
        items += [catalogue.item(field_name, index) for index in range(min(field.length, 99))]
    for item in dice.sample(items, min(len(items), 6)):
        with suppress(Failure):
            assert container.open(item, 1 << 20, lambda: None).size <= 1 << 20
    return "damaged" if catalogue.damage else "whole"


def main(seconds: int = 60, seed: int = 0) -> int:
    outcomes: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        given = specimens(Path(folder))
    while (started := time.process_time()) < seconds:
        try:
            outcome = try_one(random.Random(seed), given)
            assert time.process_time() - started < LONGEST_SECONDS
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            outcome = f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
            if outcome not in outcomes:
                print(f"seed {seed}:")
                traceback.print_exc(limit=-4, file=sys.stdout)
        outcomes[outcome] += 1
        seed += 1
    print(dict(outcomes))
    return 1 if set(outcomes) - {"refused", "damaged", "whole"} else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
