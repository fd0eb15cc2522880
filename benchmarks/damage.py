"""How much damage in mid-stream preflight finds, beside strict libjpeg and Pillow.

    python benchmarks/damage.py FOLDER_OF_JPEGS [--copies 20] [--seed 0]

Each copy of each photo gets one fault within its coded data: a flipped bit, a changed byte, or up
to 512 bytes zeroed, randomised or deleted.
"""

import argparse
import io
import random
import tempfile
from collections import Counter
from pathlib import Path

import simplejpeg
from PIL import Image

import preflight


def damage(content, chance):
    start = content.rindex(b"\xff\xda") if chance.random() < 0.5 else len(content) // 3
    at = chance.randrange(min(start + 16, len(content) - 3), len(content) - 2)
    length = min(chance.choice((4, 64, 512)), len(content) - 2 - at)
    replaced, new = chance.choice(
        (
            (1, bytes([content[at] ^ 1 << chance.randrange(8)])),
            (1, bytes([(content[at] + chance.randrange(1, 256)) % 256])),
            (length, bytes(length)),
            (length, chance.randbytes(length)),
            (length, b""),
        )
    )
    return content[:at] + new + content[at + replaced :]


def raises(decode, content):
    try:
        decode(content)
    except Exception:
        return True
    return False


def rejected(folder):
    files = preflight.check(folder, cache=False, progress=False, grid=0).files
    return {Path(path).name for path in files.path[files.status == "error"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path)
    parser.add_argument("--copies", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance, tally, noticed = random.Random(options.seed), Counter(), set()
    photos = [path for path in sorted(options.photos.iterdir()) if path.suffix.lower() == ".jpg"]
    with tempfile.TemporaryDirectory() as scratch:
        for photo in photos:
            content = photo.read_bytes()
            for copy in range(options.copies if content.startswith(b"\xff\xd8") else 0):
                name, damaged = f"{copy}-{photo.name}", damage(content, chance)
                Path(scratch, name).write_bytes(damaged)
                tally["damaged copies"] += 1
                tally["Pillow raises"] += raises(
                    lambda b: Image.open(io.BytesIO(b)).load(), damaged
                )
                if raises(simplejpeg.decode_jpeg, damaged):
                    noticed.add(name)
        found = rejected(scratch)
    tally["strict libjpeg notices"] = len(noticed)
    tally["of those, preflight rejects"] = len(noticed & found)
    tally["whole photos"] = len(photos)
    tally["whole photos rejected"] = len(rejected(options.photos))
    for what, count in tally.items():
        print(f"{what}: {count}")


if __name__ == "__main__":
    main()
