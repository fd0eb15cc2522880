from hypothesis import given
from hypothesis import strategies as st

from preflight.workers.feed import Feed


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
