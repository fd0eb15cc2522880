import pytest

from preflight.model.majority import at_least_half, mostly, over_half, under_half


@pytest.mark.parametrize(("part", "total"), [(2, 4), (0, 0)])
def test_a_tie_is_neither_over_nor_under_half(part, total):
    assert at_least_half(part, total)
    assert not over_half(part, total)
    assert not under_half(part, total)


def test_one_vote_decides():
    assert over_half(3, 5)
    assert under_half(2, 5)
    assert mostly([True, True, False])
    assert not mostly([True, False])
