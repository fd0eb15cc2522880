"""Seeded properties that hold for every kind of file."""

import random

import pytest

from tests.decode.specimens import KINDS
from tests.decode.support import REJECTED, look, overwrite, rules
from tests.support import picture

each_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)


@each_kind
def test_any_valid_picture_is_kept_with_its_size_and_mode(kind):
    chance = random.Random(kind.name)
    sizes = [(1, 1), *((chance.randint(2, 90), chance.randint(2, 90)) for _ in range(4))]
    for seed, size in enumerate(sizes):
        decoded = look(kind.build(picture(seed, size)), kind.name)
        assert decoded.whole and not rules(decoded) & (REJECTED | {"blemish"}), decoded.observed
        assert (decoded.width, decoded.height, decoded.mode) == (*size, kind.mode)
        assert decoded.reduced.shape[:2] == size[::-1]


@each_kind
def test_a_file_cut_anywhere_is_rejected(kind):
    chance, content = random.Random(kind.name), kind.build(picture(1, (40, 24)))
    end = len(content) - kind.tail
    for length in {*range(0, 40, 3), *range(end - 12, end), *chance.sample(range(end), 40)}:
        decoded = look(content[:length], kind.name)
        assert rules(decoded) & REJECTED, (length, len(content), decoded.observed)


@each_kind
def test_a_damaged_file_gets_a_verdict(kind):
    chance, content = random.Random(kind.name), kind.build(picture(1, (40, 24)))
    for _ in range(30):
        at = chance.randrange(chance.choice((min(300, len(content)), len(content))))
        damaged = overwrite(content, at, chance.randbytes(chance.choice((1, 2, 16))))
        decoded = look(damaged, kind.name, is_mask=at % 3 == 0, memory_limit=20 << 20)
        assert decoded.reduced is not None if decoded.whole else len(decoded.observed) == 1
        assert all(
            kind.name not in str(text) and len(str(text)) < 400 for _, text in decoded.observed
        )
