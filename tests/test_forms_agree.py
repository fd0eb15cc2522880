"""One dataset gives the same samples, splits and findings in every form that can hold it."""

import random
import shutil
from collections import defaultdict
from typing import NamedTuple

import pandas as pd
import pytest

import preflight
from preflight.model.vocabulary.splits import split_of
from tests.readers.annotations.support import lay_out
from tests.storage import packing

SPELLINGS = [("train", "val"), ("train2017", "val2017"), ("Training", "Testing")]


class Sample(NamedTuple):
    split: str
    name: str
    content: bytes
    label: int

    @property
    def path(self):
        return f"{self.split}/{self.label}/{self.name}"


def draw_samples(seed):
    """Most are sound. The others are cut, are junk, or copy an earlier one."""
    chance = random.Random(seed)
    samples = []
    for split in SPELLINGS[seed % len(SPELLINGS)]:
        for label in (0, 1):
            for _ in range(chance.randint(4, 6)):
                sound = packing.jpeg(len(samples))
                earlier = chance.choice(samples).content if samples else sound
                content = chance.choice([sound] * 6 + [sound[:-500], b"junk", earlier, earlier])
                samples.append(Sample(split, f"{len(samples):03}.jpg", content, label))
    return samples


def folder(root, samples):
    return lay_out(root, {each.path: each.content for each in samples})


def frame(root, samples):
    folder(root, samples)
    rows = [(str(root / each.path), each.label, each.split) for each in samples]
    return pd.DataFrame(rows, columns=["path", "label", "split"])


def table(root, samples):
    rows = frame(root, samples).assign(path=[each.path for each in samples])
    rows.to_csv(root / "all.csv", index=False)
    return root / "all.csv"


def zipped(root, samples):
    return shutil.make_archive(root, "zip", folder(root, samples))


def shards(suffix):
    def pack(root, samples):
        root.mkdir()
        for split in {each.split for each in samples}:
            rows = [
                (each.name, each.content, each.label) for each in samples if each.split == split
            ]
            packing.PACKERS[suffix](root / f"{split}-000.{suffix}", rows)
        return root

    return pack


FORMS = {
    "table": table,
    "frame": frame,
    "zip": zipped,
    **{suffix: shards(suffix) for suffix in ("wds.tar", "tfrec", "parquet")},
}


def outcome(source):
    """By split and position, since shards have no file names and sort in their own way."""
    report = preflight.check(source, grid=0, progress=False)
    sizes = report.summary["splits"]
    places = [(split_of(split), n) for split, size in sizes.items() for n in range(size)]
    rules = defaultdict(set)
    for finding in report.findings.dropna(subset=["row"]).itertuples():
        rules[places[int(finding.row)]].add((finding.rule, finding.severity))
    return {
        "samples": sorted(places),
        "rows": report.summary["rows"],
        "classes": {split_of(name): each for name, each in report.summary["classes"].items()},
        "findings": dict(rules),
    }


@pytest.mark.parametrize("seed", range(3))
def test_every_form_agrees_with_the_folder(tmp_path, seed):
    samples = draw_samples(seed)
    expected = outcome(folder(tmp_path / "folder", samples))
    assert len(expected["samples"]) == len(samples) and expected["findings"]
    for name, build in FORMS.items():
        assert outcome(build(tmp_path / name.replace(".", "-"), samples)) == expected, name
