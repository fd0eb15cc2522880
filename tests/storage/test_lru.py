from preflight.storage.lru import LruCache


def test_the_value_that_was_used_longest_ago_is_dropped_first():
    dropped = []
    cache = LruCache(2, lambda *entry: dropped.append(entry))
    cache["a"] = 1
    cache["b"] = 2
    assert cache["a"] == 1
    cache["c"] = 3
    assert dropped == [("b", 2)]
    cache.drop_where(lambda value: value == 3)
    assert "a" in cache and "c" not in cache
    cache.clear()
    assert dropped == [("b", 2), ("c", 3), ("a", 1)]
