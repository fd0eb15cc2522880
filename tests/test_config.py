import json

import pytest

from preflight.config import merge
from tests.support import photo_set, run


@pytest.fixture
def project(tmp_path):
    photo_set(tmp_path / "data", 3)
    (tmp_path / "deep/below").mkdir(parents=True)
    return tmp_path


def test_paths_are_relative_to_the_file_and_flags_win(project):
    (project / "pyproject.toml").write_text(
        '[tool.preflight]\nmanifest = "data/train.csv"\nout = "checks"\nmin-size = "100x100"\n'
        'batch_size = 2\nformat = "json"\n'
    )
    stored = run("check", cwd=project / "deep/below")
    assert (stored.returncode, json.loads(stored.stdout)["rows"]["rejected"]) == (1, 3)
    assert (project / "checks/report.json").exists()
    overridden = run("check", "--min-size", "9x9", cwd=project)
    assert (overridden.returncode, json.loads(overridden.stdout)["plan"]["batch_size"]) == (0, 2)


def test_a_named_file_needs_no_heading_and_may_come_from_notepad(project):
    text = '\ufeffmanifest = "../data/train.csv"\r\nsize = [96, 72]\r\nno-write = true\r\n'
    (project / "deep/checks.toml").write_bytes(text.encode())
    assert run("check", "--config", "deep/checks.toml", cwd=project).returncode == 0
    assert not list(project.rglob("report.json"))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('min-sise = "1x1"', "unknown setting 'min-sise'. Did you mean 'min-size'?"),
        ('fail-on = "sometimes"', "'fail-on' must be error or warning or never"),
        ('quiet = "yes"', "'quiet' must be true or false"),
        ("root = 3", "'root' must be a path"),
        ("size = 640x480", "line 2"),
        ("", "Name a manifest"),
    ],
)
def test_bad_settings_are_bad_usage(project, line, words):
    (project / "pyproject.toml").write_text(f"[tool.preflight]\n{line}\n")
    done = run("check", cwd=project)
    assert done.returncode == 2
    assert words in done.stderr


def test_a_severity_flag_replaces_only_its_own_rule():
    merged = merge(
        {"warn": ["garbled", "mask=missing-file", "corrupt"]}, {"error": ("garbled,missing-file",)}
    )
    assert (merged["warn"], merged["error"]) == (["corrupt"], ["garbled", "missing-file"])
