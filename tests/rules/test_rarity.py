import tarfile

import pytest

import preflight
from tests.support import messages, rows_by_rule, save_picture, write_csv

COUNT = 64


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rarity")
    for seed in range(COUNT):
        save_picture(folder / f"{seed}.png", seed)
    return folder


def check(folder, columns, **options):
    rows = zip((f"{seed}.png" for seed in range(COUNT)), *columns.values(), strict=False)
    manifest = write_csv(folder / "train.csv", ["path", *columns], rows)
    return preflight.check(manifest, grid=0, ignore="unlisted-file", **options)


@pytest.mark.parametrize(
    ("labels", "rare"),
    [
        (["cat", "dog"] * 12 + ["owl"], [24]),
        (["cat", "dog"] * 12 + ["cat|owl"], [24]),
        (["a b", "c b", "a d", "c b d", "a e", "a e d"] * 5 + ["a e d f"], [30]),
        (["cat", "dog"] * 12 + ["owl"] * 2, None),
        (["cat", "dog"] * 8 + ["owl"], None),
        ([f"person {number // 3}" for number in range(COUNT)], None),
        (["STOP"] * 20 + [f"word {number}" for number in range(20)], None),
        (["0.5", "1.0"] * 12 + ["0.25"], None),
        (["sparrow", "pigeon"] * 12 + ["Pigeon"], None),
    ],
)
def test_a_class_is_rare_only_among_large_ones(folder, labels, rare):
    report = check(folder, {"label": labels}, label="label")
    assert rows_by_rule(report).get("rare-class") == rare


def test_a_class_needs_an_image_for_each_labelled_split(folder):
    labels = ["owl"] * 2 + ["cat", "dog"] * 14
    report = check(folder, {"label": labels, "split": ["train", "val", "test"] * 10})
    assert messages(report, "rare-class")[0].startswith(
        "The class 'owl' has only 2 images, so it cannot be in all 3 splits."
    )


def test_a_group_far_smaller_than_the_others(folder):
    groups = [name for name in "abcde" for _ in range(12)] + ["f"] * 2
    (message,) = messages(check(folder, {"slide": groups}, group="slide"), "rare-class")
    assert message.startswith("The group 'f' has only 2 rows, while most have 12 or more.")


@pytest.mark.parametrize(
    ("name", "sizes", "count"),
    [
        ("slide_", [12, 2, 12, 14, 12], 1),
        ("slide_", [12, 12, 12, 12, 2], 0),
        ("shard-", [12, 2, 12, 14, 12], 0),
    ],
)
def test_a_small_shard_counts_only_if_it_is_a_group(folder, tmp_path, name, sizes, count):
    seeds = iter(range(COUNT))
    for number, size in enumerate(sizes):
        with tarfile.open(tmp_path / f"{name}{number}.tar", "w") as shard:
            for _, seed in zip(range(size), seeds, strict=False):
                shard.add(folder / f"{seed}.png", f"{seed}.png")
    report = preflight.check(str(tmp_path / "*.tar"), grid=0)
    assert len(messages(report, "rare-class")) == count
