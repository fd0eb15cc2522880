"""Recall and false alarms of the copy search and the content rules, beside cleanvision.

    python benchmarks/content.py PHOTOS [--same a.jpg,b.jpg ...] [--cleanvision-python PATH]

Each kind of copy is checked in a folder of its own, beside the originals, so that no other copy can
link it to its original. Each kind of useless picture replaces a third of the photos at a time.
"""

import argparse
import importlib.util
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from PIL import Image, ImageEnhance, ImageFilter

import preflight

QUALITY = 90
THIRDS = 3
COPY = "copy"


def cropped(photo):
    x, y = round(photo.width / 100), round(photo.height / 100)
    return photo.crop((x, y, photo.width - x, photo.height - y))


def strip(photo):
    height = min(photo.height, max(photo.width // 6, 1))
    top = (photo.height - height) // 2
    return photo.crop((0, top, photo.width, top + height))


# Name: (edit, JPEG quality).
COPIES = {
    "a third of the size": (lambda p: p.resize((p.width // 3, p.height // 3)), QUALITY),
    "JPEG quality 60": (lambda p: p, 60),
    "15% brighter": (lambda p: ImageEnhance.Brightness(p).enhance(1.15), QUALITY),
    "mirrored": (lambda p: p.transpose(Image.Transpose.FLIP_LEFT_RIGHT), QUALITY),
    "quarter-turned": (lambda p: p.transpose(Image.Transpose.ROTATE_90), QUALITY),
    "1% cut from each side": (cropped, QUALITY),
}
USELESS = {
    "blank": lambda p: p.resize((1, 1)).resize(p.size),
    "dark": lambda p: p.point(lambda level: int(level * 0.06)),
    "bright": lambda p: p.point(lambda level: 235 + level * 20 // 255),
    "blurry": lambda p: p.filter(ImageFilter.GaussianBlur(0.015 * p.width)),
    "odd-aspect": strip,
}

# It runs in a process of its own, since cleanvision may live in another environment.
CLEANVISION = """
import json, sys
from pathlib import Path
from cleanvision import Imagelab

if __name__ == "__main__":
    lab = Imagelab(data_path=sys.argv[1])
    lab.find_issues(verbose=False)
    names = {"low_information": "blank", "dark": "dark", "light": "bright", "blurry": "blurry",
             "odd_aspect_ratio": "odd-aspect"}
    flagged = {ours: [Path(p).name for p in lab.issues.index[lab.issues[f"is_{theirs}_issue"]]]
               for theirs, ours in names.items()}
    sets = lab.info["exact_duplicates"]["sets"] + lab.info["near_duplicates"]["sets"]
    groups = [[Path(p).name for p in members] for members in sets]
    Path(sys.argv[2]).write_text(json.dumps([flagged, groups]))
"""


def run_preflight(folder):
    """The names that each rule flags, and the groups of copies."""
    findings = preflight.check(folder, cache=False, progress=False).findings
    flagged = {rule: set(findings.path[findings.rule == rule]) for rule in USELESS}
    copies = findings[findings.rule.isin(["duplicate", "near-duplicate"])]
    return flagged, [set(paths) for _, paths in copies.groupby("cluster").path]


def cleanvision_runner(python, scratch):
    script, answer = scratch / "peer.py", scratch / "peer.json"
    script.write_text(CLEANVISION)

    def run(folder):
        done = subprocess.run([python, script, folder, answer], capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"cleanvision failed:\n{done.stderr}")
        flagged, groups = json.loads(answer.read_text())
        return {rule: set(names) for rule, names in flagged.items()}, list(map(set, groups))

    return run


def build(folder, originals, edited, edit, quality=QUALITY):
    """A folder of these originals as they are, and of these edited under the name COPY-name."""
    folder.mkdir()
    for original in originals:
        (folder / original.name).write_bytes(original.read_bytes())
    for original in edited:
        with Image.open(original) as photo:
            edit(photo.convert("RGB")).save(folder / copy_name(original), quality=quality)
    return folder


def copy_name(original):
    return f"{COPY}-{original.name}.jpg"


def measure(photos, tools, scratch):
    """Counts by line of the table and by tool, and the false alarms by name."""
    counts, alarms = {}, []

    def count(line, tool, found):
        counts.setdefault(line, Counter())[tool] += found

    for number, (kind, (edit, quality)) in enumerate(COPIES.items()):
        folder = build(scratch / f"copies-{number}", photos, photos, edit, quality)
        for tool, run in tools.items():
            groups = run(folder)[1]
            pairs = [{photo.name, copy_name(photo)} for photo in photos]
            count(f"Found: {kind}", tool, sum(any(p <= g for g in groups) for p in pairs))
    for rule, edit in USELESS.items():
        for third in range(THIRDS):
            planted = photos[third::THIRDS]
            others = [photo for photo in photos if photo not in planted]
            folder = build(scratch / f"{rule}-{third}", others, planted, edit)
            for tool, run in tools.items():
                found = run(folder)[0][rule] & set(map(copy_name, planted))
                count(f"Found: {rule}", tool, len(found))
    folder = build(scratch / "originals", photos, [], None)
    for tool, run in tools.items():
        flagged, groups = run(folder)
        count("False alarms: copies", tool, len(set().union(*groups)))
        count("False alarms: content rules", tool, len(set().union(*flagged.values())))
        alarms += [f"{tool}, copies: {' '.join(sorted(group))}" for group in groups]
        alarms += [f"{tool}, {rule}: {' '.join(sorted(n))}" for rule, n in flagged.items() if n]
    return counts, alarms


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="a folder of real photos")
    parser.add_argument(
        "--same",
        action="append",
        default=[],
        metavar="A,B",
        help="files that are one picture already; only the first is used (may repeat)",
    )
    parser.add_argument("--cleanvision-python", help="a Python that has cleanvision")
    options = parser.parse_args()

    readable = Image.registered_extensions()
    photos = sorted(path for path in options.folder.glob("*") if path.suffix.lower() in readable)
    groups = [names.split(",") for names in options.same]
    if unknown := set().union(*groups) - {photo.name for photo in photos}:
        parser.error(f"not in {options.folder}: {', '.join(sorted(unknown))}")
    photos = [photo for photo in photos if not any(photo.name in group[1:] for group in groups)]
    if len(photos) < THIRDS:
        parser.error(f"{options.folder} holds fewer than {THIRDS} pictures")

    with tempfile.TemporaryDirectory() as scratch:
        tools = {"preflight": run_preflight}
        if options.cleanvision_python or importlib.util.find_spec("cleanvision"):
            python = options.cleanvision_python or sys.executable
            tools["cleanvision"] = cleanvision_runner(python, Path(scratch))
        counts, alarms = measure(photos, tools, Path(scratch))

    print(f"| Of {len(photos)} photos | {' | '.join(tools)} |")
    print("| --- |" + " ---: |" * len(tools))
    for line, found in counts.items():
        print(f"| {line} | {' | '.join(f'{found[tool] / len(photos):.1%}' for tool in tools)} |")
    print("", *alarms, sep="\n")


if __name__ == "__main__":
    main()
