import os
import shutil
import subprocess
import sys

import pytest

import preflight
from tests.support import REPOSITORY, photo_set, rows_by_rule, save_picture

LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"


@pytest.fixture(autouse=True)
def own_git_settings(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    settings = tmp_path / "gitconfig"
    settings.write_text("[user]\nname = test\nemail = test@example.invalid\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))


def git(folder, *arguments, check=True):
    return subprocess.run(
        ["git", *arguments], cwd=folder, capture_output=True, text=True, check=check
    )


def commit_all(folder):
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Start")
    return git(folder, "rev-parse", "HEAD").stdout.strip()


def test_git_finds_what_is_neither_tracked_nor_ignored(tmp_path):
    manifest = photo_set(tmp_path / "project/data", 4)
    with pytest.raises(preflight.PreflightError, match="needs a Git repository"):
        preflight.check(manifest, git=True)
    (tmp_path / "project/.gitignore").write_text("1.jpg\n")
    commit_all(tmp_path / "project")
    git(tmp_path / "project", "rm", "--cached", "data/images/2.jpg")
    assert rows_by_rule(preflight.check(manifest, git=True)) == {"untracked-file": [2]}
    assert preflight.check(manifest).ok


@pytest.mark.installs
def test_the_hook_under_the_real_pre_commit(tmp_path):
    pytest.importorskip("pre_commit")
    source = tmp_path / "source"
    shutil.copytree(
        REPOSITORY / "preflight", source / "preflight", ignore=lambda *_: ["__pycache__"]
    )
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml"):
        shutil.copy(REPOSITORY / name, source)
    hook = f"repos:\n- repo: {source}\n  rev: '{commit_all(source)}'\n  hooks:\n  - id: preflight\n"

    project = tmp_path / "project"
    manifest = photo_set(project / "data", 4)
    (project / ".pre-commit-config.yaml").write_text(hook + "    args: [data/train.csv]\n")
    commit_all(project)
    subprocess.run([sys.executable, "-m", "pre_commit", "install"], cwd=project, check=True)

    def attempt():
        git(project, "add", "--update")
        before = set(project.rglob("*")) - set((project / ".git").rglob("*"))
        done = git(project, "commit", "-m", "Change", check=False)
        assert set(project.rglob("*")) - set((project / ".git").rglob("*")) == before
        git(project, "reset", "--hard")
        return done.returncode, done.stderr

    def refusal():
        status, shown = attempt()
        assert status
        return shown

    first = project / "data/images/0.jpg"
    first.write_bytes(first.read_bytes()[:-300])
    assert "truncated" in refusal()
    first.write_text(LFS_POINTER)
    assert "Git LFS pointer" in refusal()
    first.unlink()
    assert "images/0.jpg" in refusal()

    save_picture(project / "data/images/new.jpg", 9)
    listed = manifest.read_text() + "images/new.jpg\n"
    manifest.write_text(listed)
    assert "untracked-file" in refusal()

    manifest.write_text(listed)
    (project / ".pre-commit-config.yaml").write_text(hook)
    (project / "pyproject.toml").write_text('[tool.preflight]\nmanifest = "data/train.csv"\n')
    git(project, "add", ".")
    status, shown = attempt()
    assert (status, shown.strip().endswith("Passed")) == (0, True)
