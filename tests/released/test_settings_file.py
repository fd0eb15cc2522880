"""A settings file that the release read means the same today."""

import json
import re
from pathlib import Path

import pytest

from tests.released.datasets import make_plain_set, with_addresses
from tests.released.promises import assert_every_option_took_effect, report_in
from tests.support import run

EVERY_KEY = Path(__file__).with_name("every_key.toml").read_text()
WITH_UNDERSCORES = re.sub(r"(?m)^[a-z-]+", lambda key: key[0].replace("-", "_"), EVERY_KEY)
WITH_SYNONYM = re.sub(
    r"storage_option = .*",
    'storage-options = { headers = { X-Token = "$token" } }',
    WITH_UNDERSCORES,
)


@pytest.mark.parametrize(
    ("name", "text", "flags"),
    [("pyproject.toml", EVERY_KEY, []), ("own.toml", WITH_SYNONYM, ["--config", "../own.toml"])],
    ids=["as the flags are spelt", "with underscores and the synonym"],
)
def test_every_key_takes_effect(paired, servers, name, text, flags):
    (paired / name).write_text(with_addresses(text, servers))
    # From another folder, since paths in the file are relative to the file.
    done = run("check", *flags, cwd=paired / "files")
    assert (done.returncode, done.stderr) == (0, "")
    out = paired / "out/sample"
    assert_every_option_took_effect(out, servers, but=("sample", "fail_on"))
    assert json.loads(done.stdout) == report_in(out)
    assert report_in(out)["settings"]["sample"] == 100
    assert any((paired / "cache").iterdir())


def test_a_file_of_its_own_needs_no_heading_and_flags_win(tmp_path):
    make_plain_set(tmp_path)
    (tmp_path / "own.toml").write_text(
        'no-write = true\nno_cache = true\nseed = 1\nstorage_options = ["anon=true"]\n'
    )
    flags = ("--config", "own.toml", "--seed", 2, "--format", "json")
    settings = json.loads(run("check", "train.csv", *flags, cwd=tmp_path).stdout)["settings"]
    assert (settings["cache"], settings["seed"]) == (False, 2)
    assert not (tmp_path / "preflight-report").exists()
