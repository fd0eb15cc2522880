import pytest

from preflight.model.advice import split_advice


@pytest.mark.parametrize(
    ("seen", "advice"),
    [
        ("It is cut short.", "Download it again. Then run."),
        ("It is text.", "Decode it to bytes."),
        ("It is rolled.", "Compress the folder."),
        ("It is large.", "To check it, raise --memory-limit."),
        ("It is odd. With the table, it fails. Holds a page. Tried these paths.", ""),
        ("It raised ValueError (No (3, 4) view. Use reshape) at a.py:3. It reads a.jpg.", ""),
    ],
)
def test_advice_starts_at_our_first_order(seen, advice):
    assert split_advice(f"{seen} {advice}".strip()) == (seen, advice)
