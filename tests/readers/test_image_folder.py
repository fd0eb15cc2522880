import json

import preflight
from preflight.storage.storage import Storage
from tests.support import save_picture


def test_only_what_an_earlier_report_lists_is_skipped(tmp_path):
    names = ["mine/grid.png", "mine/inner/a.png", "out/b.png"]
    for seed, name in enumerate(names):
        save_picture(tmp_path / name, seed)
    (tmp_path / "mine/report.json").write_text(json.dumps({"accuracy": 0.9}))
    preflight.check(tmp_path).write(tmp_path / "out")
    report = preflight.check(tmp_path)
    assert sorted(report.cleaned["path"]) == names
    assert report.findings.empty


def test_each_folder_is_listed_once(tmp_path, monkeypatch):
    for seed, name in enumerate(["cat/a.png", "cat/b.png", "dog/c.png", "d.png"]):
        save_picture(tmp_path / name, seed)
    listed, read = [], Storage.read_folders
    monkeypatch.setattr(
        Storage, "read_folders", lambda self, places: listed.extend(places) or read(self, places)
    )
    preflight.check(tmp_path)
    assert sorted(listed) == [str(tmp_path / name) for name in ("", "cat", "dog")]
