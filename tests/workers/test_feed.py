from hypothesis import given
from hypothesis import strategies as st

from preflight.storage.order import Run
from preflight.workers.feed import Feed


def test_the_search_for_large_files_ends_after_many_small_ones(tmp_path, monkeypatch):
    monkeypatch.setattr("preflight.workers.feed._MOST_SMALL_IN_A_ROW", 10)
    paths = [f"{n}.bin" for n in range(100)]
    for n, path in enumerate(paths):
        with (tmp_path / path).open("wb") as handle:
            handle.truncate(10_000_000 if n in (50, 85, 92) else 10)
    feed = Feed(range(100), 100, lanes=2)
    feed.find_large_items(str(tmp_path), paths)
    assert [feed.take(5), feed.take(5), feed.take(5)] == [[85], [92], [0, 1, 2, 3, 4]]


@given(st.integers(0, 200), st.integers(1, 4), st.randoms(use_true_random=False))
def test_every_file_is_done_once_however_batches_are_cut(count, lanes, random):
    feed = Feed(range(count), count, lanes)
    done = []
    while files := feed.take(random.randint(1, 50)):
        cut = random.randint(1, len(files))
        done += files[:cut]
        feed.finish(files[cut:])
    assert sorted(done) == list(range(count))


def test_large_files_go_first_and_to_different_workers(tmp_path):
    paths = [f"{n}.bin" for n in range(100)]
    for n, path in enumerate(paths):
        with (tmp_path / path).open("wb") as handle:
            handle.truncate({98: 20_000_000, 99: 10_000_000}.get(n, 10))
    feed = Feed(range(100), 100, lanes=2)
    feed.find_large_items(str(tmp_path), paths)
    assert [feed.take(50), feed.take(50)] == [[98], [99]]
    assert feed.take(50) == list(range(25))


@given(
    st.lists(st.tuples(st.integers(0, 90), st.booleans()), max_size=4),
    st.randoms(use_true_random=False),
)
def test_a_shard_that_cannot_seek_stays_with_one_lane_and_in_order(shards, random):
    runs = [Run(range(100 * n, 100 * n + size), fixed) for n, (size, fixed) in enumerate(shards)]
    feed, done = Feed(range(400, 410), 410, 3, runs), {lane: [] for lane in range(3)}
    active = list(done)
    while active:
        lane = random.choice(active)
        if not (files := feed.take(random.randint(1, 20), lane)):
            active.remove(lane)
            continue
        cut = random.randint(1, len(files))
        done[lane] += files[:cut]
        feed.finish(files[cut:], lane)
    everything = [item for own in done.values() for item in own]
    assert sorted(everything) == [*(item for run in runs for item in run.items), *range(400, 410)]
    for items in (run.items for run in runs if run.in_order):
        assert list(items) in ([item for item in own if item in items] for own in done.values())


def test_an_idle_lane_takes_the_far_half_of_a_shard_that_can_seek():
    feed = Feed([], 104, 2, [Run(range(104), False)])
    assert [feed.take(4, "a"), feed.take(4, "b")] == [[0, 1, 2, 3], [54, 55, 56, 57]]


def test_batches_of_a_shard_shrink_no_further_than_those_of_files():
    feed = Feed([], 20, 2, [Run(range(20), False)])
    assert [len(feed.take(64, "a", least=8)) for _ in range(3)] == [8, 8, 4]
