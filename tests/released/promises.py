"""Compare a run with what the release wrote. Whatever is only added passes."""

import json
from pathlib import Path

from tests.support import read_csv

WRITTEN = Path(__file__).parent / "written"  # By release bb6f2a8.
WRITTEN_LATER = WRITTEN / "38ee742"
TABLES = ("rejected", "findings", "files")
# The keys of these follow the installed libraries and the default warnings, which may change.
_OPEN_KEYS = ("report.rules", "report.skipped", "report.versions")
# Each run has its own servers and folders.
_PLACES = ("scheduler", "against", "root", "cache")


def report_in(folder):
    return json.loads((folder / "report.json").read_bytes())


def assert_same_shape(ours, released, where="report"):
    """Every key of the release is there, at every depth, and holds the same type."""
    assert type(ours) is type(released), where
    if where in _OPEN_KEYS:
        ours, released = list(ours.values()), list(released.values())
    if isinstance(released, dict):
        for key, value in released.items():
            assert key in ours, f"{where} has no '{key}'"
            assert_same_shape(ours[key], value, f"{where}.{key}")
    elif isinstance(released, list) and released:
        for item in ours:
            assert_same_shape(item, released[0], f"{where}[]")


def assert_same_settings(ours, released, but=()):
    names = released["settings"].keys() - {*_PLACES, *but}
    assert {name: ours["settings"][name] for name in names} == {
        name: released["settings"][name] for name in names
    }


def assert_starts_with_released_columns(columns, table, dataset):
    released = list(read_csv(WRITTEN / dataset / f"{table}.csv")[0])
    assert list(columns)[: len(released)] == released


def assert_every_option_took_effect(out, servers, but=()):
    """`out` holds the outputs for the paired set. The settings in `but` may differ."""
    ours, released = report_in(out), report_in(WRITTEN / "paired")
    assert_same_settings(ours, released, but)
    assert ours["settings"]["scheduler"] == servers["scheduler"]
    assert ours["rows"].items() >= released["rows"].items()
    assert_same_shape(ours["classes"], released["classes"], "report.classes")
    assert ours["plan"]["batches"].keys() == released["plan"]["batches"].keys()
    assert "unlisted-file" not in ours["rules"]
    assert findings_in(out) >= findings_in(WRITTEN / "paired")


def findings_in(folder):
    """Without the messages, which may change, and those about the whole set."""
    columns = ("row", "line", "role", "path", "rule", "severity")
    found = read_csv(folder / "findings.csv")
    return {tuple(line[name] for name in columns) for line in found if line["row"]}
