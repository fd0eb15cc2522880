import pytest

from preflight.items.locations import join, join_all, parent
from preflight.model.wording import redact


@pytest.mark.parametrize(
    ("root", "path", "location"),
    [
        ("s3://bucket/set/", "../a b.jpg", "s3://bucket/a b.jpg"),
        ("https://host/set?sig=1", "a b#.jpg", "https://host/set/a%20b%23.jpg?sig=1"),
        ("/data", "https://host/a.jpg", "https://host/a.jpg"),
        ("/data/", "a/b.jpg", "/data/a/b.jpg"),
        ("/data", "/other/b.jpg", "/other/b.jpg"),
        ("file:///data", "a.jpg", "file:///data/a.jpg"),
    ],
)
def test_join(root, path, location):
    assert [join(root, path)] == [location] == list(join_all(root, [path]))


def test_parent_of_a_url_drops_its_query():
    assert parent("https://host/set/train.csv?sig=a/b") == "https://host/set"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("See https://me:p@ss@host/a.jpg?sig=1 now", "See https://host/a.jpg now"),
        ("https://host/a b.jpg?sig=1", "https://host/a b.jpg"),
        ("s3://bucket/a#1.jpg", "s3://bucket/a#1.jpg"),
        ("what?.jpg", "what?.jpg"),
    ],
)
def test_redact(text, shown):
    assert redact(text) == shown
