import numpy as np
import pytest

from preflight.model.samples import Categories
from preflight.model.splits import sparing_order

TEST, VAL, OTHER = range(3)


def ranks(column: str, *names: str) -> list[int]:
    return sparing_order(Categories(column, list(names), np.arange(len(names))))


@pytest.mark.parametrize(
    ("rank", "names"),
    [
        (TEST, "test PublicTest privatetest TEST testA test2017 test-dev testing val_test"),
        (VAL, "val valid Validation dev eval holdout minival val_1 devset"),
        (OTHER, "train trainval train_1 train_test extra"),
        (OTHER, "interval latest contest device value"),
    ],
)
def test_a_split_ranks_by_its_whole_words(rank: int, names: str) -> None:
    assert set(ranks("split", *names.split())) == {rank}


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("is_valid", [VAL, OTHER]),
        ("istest", [TEST, OTHER]),
        ("isTraining", [OTHER, VAL]),
        ("is_latest", [OTHER, OTHER]),
    ],
)
def test_a_column_of_flags_names_the_split(column: str, expected: list[int]) -> None:
    assert ranks(column, "True", "False") == expected
