import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from preflight.model.spill import SpilledRows

ITEMS = st.integers(0, 19)


@given(st.lists(st.lists(ITEMS, unique=True)), st.lists(st.tuples(ITEMS, ITEMS)))
def test_rows_on_disk_behave_as_an_array(writes, pairs):
    spilled, array = SpilledRows((20, 2, 3)), np.zeros((20, 2, 3), np.uint8)
    random = np.random.default_rng(0)
    for written in writes:
        items = np.array(written, np.intp)
        spilled[items] = array[items] = random.integers(0, 256, (len(items), 2, 3), np.uint8)
    asked = np.array(pairs, np.int32).reshape(-1, 2)
    assert np.array_equal(spilled[asked], array[asked])
