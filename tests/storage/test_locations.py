import pytest

from preflight.model.wording import redact
from preflight.storage.locations import Location, join, join_all, parent, split_member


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


@pytest.mark.parametrize(
    ("location", "split"),
    [
        ("/data/a.zip::/cats/../1.jpg", ("/data/a.zip", "1.jpg")),
        ("s3://bucket/a.zip::cats/1.jpg", ("s3://bucket/a.zip", "cats/1.jpg")),
        ("https://host/a.zip%3A%3Amy%20cat.jpg?key=1", ("https://host/a.zip?key=1", "my cat.jpg")),
        ("http://[::1]:8000/1.jpg", None),
        ("zip://1.jpg::/data/a.zip", None),
        ("simplecache::s3://bucket/1.jpg", None),
    ],
)
def test_two_colons_name_a_member_but_not_in_a_host_or_a_chain_of_fsspec(location, split):
    assert split_member(location) == split


@pytest.mark.parametrize(
    ("text", "store", "member", "is_on_disk", "can_be_listed"),
    [
        ("/data/1.jpg", "/data/1.jpg", None, True, True),
        ("/data/a.zip::", "/data/a.zip", "", False, True),
        ("s3://bucket/cats", "s3://bucket/cats", None, False, True),
        ("https://host/cats", "https://host/cats", None, False, False),
        ("https://host/a.zip::cats?key=1", "https://host/a.zip?key=1", "cats", False, True),
    ],
)
def test_a_location_knows_its_store_and_its_kind(text, store, member, is_on_disk, can_be_listed):
    location = Location.parse(text)
    assert (location.store, location.member) == (store, member)
    assert (location.is_on_disk, location.can_be_listed) == (is_on_disk, can_be_listed)
