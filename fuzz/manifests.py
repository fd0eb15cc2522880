"""Fuzz the manifest readers, the template parser and inference.

    python -m fuzz.manifests [SECONDS] [FIRST_SEED]

Any outcome but a sound result or a PreflightError is printed with its seed, which repeats it.
"""

import io
import os
import random
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from preflight.errors import PreflightError
from tests.readers.support import flags_of, locate, read_table

TABLE = pd.DataFrame({"id": ["1", "2", "é 3"], "label": ["a", "b,c", "a"], "n": [1.0, None, 2.5]})
FILES = ["a/1.jpg", "a/2.png", "a/é 3.jpg", "masks/1.png", "b/a/2_x.jpg", "1/p.png", "{/id.jpg"]
PIECES = [
    *',;|\t "\r\n\0\\/.#{}[]*:-1aé',
    *["\r\n", '""', "\ufeff", "\u2028", "\x85", "\udcff", "id", "path", "mask", "label", "col2"],
    *[".jpg", "a/1.jpg", "1.png", "masks/", "..", "/x/a/", ".stem", "[0]", "{id}", "\\ud800"],
]
ENCODINGS = [None] * 12 + [
    "utf-8",
    "utf-16",
    "utf-32",
    "cp1252",
    "shift_jis",
    "iso2022_jp",
    "cp037",
]
LONGEST_MESSAGE = 6000


def originals() -> list[bytes]:
    workbook = io.BytesIO()
    TABLE.to_excel(workbook, index=False)
    texts = [TABLE.to_csv(sep=mark, index=False) for mark in ",;\t "]
    texts += ["a/1.jpg 0\na/2.png 1\n", "path,mask\na/1.jpg,masks/1.png\n/x/a/2.png,1.png\n"]
    texts.append(TABLE.to_json(orient="records", lines=True))
    encoded = [text.encode(codec) for text in texts for codec in ("utf-8", "utf-8", "utf-16")]
    return [*encoded, workbook.getvalue(), TABLE.to_parquet(compression=None)]


def scribble(dice: random.Random, most: int) -> str:
    return "".join(dice.choices(PIECES, k=dice.randint(0, most)))


def mutate(dice: random.Random, content: bytes) -> bytes:
    if dice.random() < 0.2:
        return os.fsencode(scribble(dice, 30))
    for _ in range(dice.randint(0, 4)):
        at = dice.randrange(len(content) + 1)
        new = dice.randbytes(1) if dice.random() < 0.2 else os.fsencode(scribble(dice, 2))
        content = content[:at] + new + content[at + dice.choice([0, len(new), len(new), 5]) :]
    return content


def try_one(dice: random.Random, content: bytes) -> None:
    Path("manifest").write_bytes(mutate(dice, content))
    manifest = read_table("manifest", dice.choice(ENCODINGS))
    if not len(manifest):
        return
    rows = np.arange(len(manifest))
    cells = list(manifest.cells(rows))
    assert len(cells) == len(manifest.row_digests()) == len(manifest)
    for index in range(len(manifest.columns)):
        assert manifest.column(index) == [row[index] for row in cells]
    assert list(manifest.cells(rows[::2])) == cells[::2]
    assert manifest.frame(rows[::2], [0]).shape == (len(rows[::2]), len(manifest.columns))
    manifest.write_rows(rows[::2], io.BytesIO())

    roles = {
        kind: [dice.choice([scribble(dice, 6), *manifest.columns])] if dice.random() < 0.2 else []
        for kind in ("image", "mask", "target")
    }
    layout = locate(manifest, **roles)
    assert all(len(column.paths) == len(manifest) for column in layout.path_columns)
    if flags := flags_of(layout):
        pairs = list(zip(flags[::2], flags[1::2], strict=True))
        printed = {kind: [value for flag, value in pairs if flag == f"--{kind}"] for kind in roles}
        try:
            again = locate(manifest, **printed)
        except PreflightError as error:
            raise AssertionError(f"{flags} are refused") from error
        paths = [[column.paths for column in each.path_columns] for each in (layout, again)]
        assert paths[0] == paths[1], flags


def main(seconds: int = 60, seed: int = 0) -> int:
    outcomes: Counter[str] = Counter()
    contents = originals()
    for path in map(Path, FILES):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    while time.process_time() < seconds:
        dice = random.Random(seed)
        try:
            try:
                try_one(dice, dice.choice(contents))
                outcomes["located"] += 1
            except PreflightError as error:
                assert len(str(error)) < LONGEST_MESSAGE
                outcomes["refused"] += 1
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            fault = f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
            if fault not in outcomes:
                print(f"seed {seed}: {Path('manifest').read_bytes()[:300]!r}")
                traceback.print_exc(limit=-4, file=sys.stdout)
            outcomes[fault] += 1
        seed += 1
    print(dict(outcomes))
    return 1 if set(outcomes) - {"located", "refused"} else 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        home = os.getcwd()
        os.chdir(folder)
        status = main(*map(int, sys.argv[1:]))
        os.chdir(home)
    sys.exit(status)
