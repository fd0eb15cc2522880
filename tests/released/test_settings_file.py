"""A settings file that the release read means the same today."""

import json
import re
from pathlib import Path

from tests.released.datasets import with_addresses
from tests.released.promises import (
    WRITTEN,
    assert_every_option_took_effect,
    assert_same_settings,
    report_in,
)
from tests.support import run

EVERY_KEY = Path(__file__).with_name("every_key.toml").read_text()


def test_every_key_takes_effect(paired, servers):
    (paired / "pyproject.toml").write_text(with_addresses(EVERY_KEY, servers))
    # From another folder, since paths in the file are relative to the file.
    done = run("check", cwd=paired / "files")
    assert (done.returncode, done.stderr) == (0, "")
    out = paired / "out/sample"
    assert_every_option_took_effect(out, servers, but=("sample", "fail_on"))
    assert json.loads(done.stdout) == report_in(out)
    assert report_in(out)["settings"]["sample"] == 100
    assert any((paired / "cache").iterdir())


def test_underscores_the_synonym_and_no_heading_are_read_and_flags_win(paired, servers):
    text = re.sub(r"(?m)^(\[tool|scheduler|storage-option|sample).*", "", EVERY_KEY)
    text = re.sub(r"(?m)^[a-z-]+", lambda key: key[0].replace("-", "_"), text)
    text = text.replace("= false", "= true") + 'storage-options.headers.X-Token = "$token"\n'
    (paired / "own.toml").write_text(with_addresses(text, servers))
    done = run("check", "--config", "own.toml", "--fail-on", "warning", cwd=paired)
    assert (done.returncode, done.stderr) == (1, "")
    report = json.loads(done.stdout)
    assert_same_settings(report, report_in(WRITTEN / "paired"))
    assert not (paired / "out").exists()
    assert not (paired / "cache").exists()
