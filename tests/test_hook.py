import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

import preflight
from tests.support import (
    REPOSITORY,
    photo_set,
    read_csv,
    rows_by_rule,
    run,
    save_picture,
    write_csv,
)

pytestmark = pytest.mark.slow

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


def hook(project, *arguments):
    """The exit status, report.json, and the paths that each rule names."""
    done = run("check", "--git", "--staged", "--out", "../out", *arguments, cwd=project)
    assert done.returncode != 2, done.stderr
    named = {}
    for finding in read_csv(project.parent / "out/findings.csv"):
        named.setdefault(finding["rule"], []).append(finding["path"])
    return done.returncode, json.loads((project.parent / "out/report.json").read_text()), named


def save_cut(path):
    path.write_bytes(save_picture(path, 99).read_bytes()[:-300])


def test_the_repository_that_holds_a_file_is_asked(tmp_path, monkeypatch):
    project = tmp_path / "project"
    for name in ("module", "clone"):
        photo_set(project / name, 2)
        commit_all(project / name)
        save_picture(project / name / "images/new.jpg", 5)
    paths = [[f"{name}/images/{n}.jpg"] for name in ("module", "clone") for n in (0, "new")]
    manifest = write_csv(project / "train.csv", ["path"], paths)
    git(project, "init")
    git(project, "submodule", "add", "./module", "module")
    monkeypatch.chdir(project)
    monkeypatch.setenv("GIT_INDEX_FILE", str(project / ".git/index"))  # As in a hook.
    assert rows_by_rule(preflight.check(manifest, git=True))["untracked-file"] == [1, 3]


def test_a_repository_of_another_owner_is_named_with_gits_remedy(tmp_path, monkeypatch):
    manifest = photo_set(tmp_path / "project", 2)
    commit_all(tmp_path / "project")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    with pytest.raises(preflight.PreflightError, match=r"(?s)dubious ownership.*safe\.directory"):
        preflight.check(manifest, git=True)
    git(tmp_path, "config", "--global", "--add", "safe.directory", tmp_path / "project")
    assert preflight.check(manifest, git=True).ok


def test_staged_images_that_no_row_lists_must_decode(tmp_path):
    project = tmp_path / "project"
    paths = ["images/cat/0.jpg", "images/dog/1.jpg"]
    for seed, path in enumerate(paths):
        save_picture(project / "data" / path, seed)
    write_csv(project / "data/train.csv", ["path"], [[path] for path in paths])
    save_cut(project / "data/images/cat/old.jpg")
    commit_all(project)
    cut = ["images/bird/cut.jpg", "images/cat/cut é.jpg"]
    for path in (*cut, "../docs/cut.jpg", "images/cat/._0.jpg"):
        save_cut(project / "data" / path)
    save_picture(project / "data/images/dog/small.jpg", 1, (20, 20))
    git(project, "add", ".")
    save_cut(project / "data/images/cat/unstaged.jpg")

    status, report, named = hook(project, "data/train.csv", "--size", "96x72")
    assert named == {"truncated": cut, "unlisted-file": ["images/cat", "images/dog"]}
    assert (status, report["rows"]["total"], report["rows"]["kept"]) == (1, 2, 2)
    assert run("check", "data/train.csv", "--git", "--no-write", cwd=project).returncode == 0
    (project / "pyproject.toml").write_text("[tool.preflight]\nstaged = true\n")
    done = run("check", "data/train.csv", "--quiet", "--no-write", cwd=project)
    assert (done.returncode, cut[0] in done.stdout) == (1, True)


def test_only_absent_files_that_git_ignores_are_skipped(tmp_path):
    project = tmp_path / "project"
    manifest = photo_set(project, 5)
    (project / ".gitignore").write_text("*.jpg\n")
    commit_all(project)
    git(project, "add", "--force", "images/1.jpg", "images/2.jpg")
    git(project, "commit", "-m", "Track two")
    git(project, "rm", "images/2.jpg")
    git(project, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},module")
    for name in ("0.jpg", "1.jpg"):
        (project / "images" / name).unlink()
    manifest.write_text(manifest.read_text() + "images/5.png\nmodule/6.jpg\n:(top)7.jpg\n")
    status, report, named = hook(project, "train.csv")
    missing = ["images/1.jpg", "images/2.jpg", "images/5.png", "module/6.jpg"]
    assert (status, named) == (1, {"missing-file": missing})
    assert "Skipped 2 absent files that Git ignores; such rows go unchecked." in report["notes"]
    assert [report["rows"][key] for key in ("in_manifest", "total", "kept")] == [8, 6, 2]
    assert read_csv(tmp_path / "out/files.csv")[0]["status"] == "unchecked"


@pytest.mark.parametrize(
    "options",
    [
        ("train.csv", "--image", "{path}"),
        ("train.csv",),
        ("names.csv", "--root", "data/images"),
        ("pairs.csv", "--size", "8x8"),
    ],
)
def test_a_clone_without_its_ignored_images_can_commit(tmp_path, options):
    data = photo_set(tmp_path / "origin/data", 3).parent
    write_csv(data / "names.csv", ["name"], [[f"{n}.jpg"] for n in range(3)])
    pairs = [[f"images/{n}.jpg", f"masks/{n}.png"] for n in range(3)]
    write_csv(data / "pairs.csv", ["image", "mask"], pairs)
    for seed, (_, mask) in enumerate(pairs):
        save_picture(data / mask, seed, mode="1")
    (tmp_path / "origin/.gitignore").write_text("images/\n")
    commit_all(tmp_path / "origin")
    git(tmp_path, "clone", "origin", "clone")
    done = run(
        "check", f"data/{options[0]}", "--quiet", "--staged", *options[1:], cwd=tmp_path / "clone"
    )
    assert (done.returncode, done.stdout) == (0, "")
    assert done.stderr == "Skipped 3 absent files that Git ignores; such rows go unchecked.\n"


def test_a_wrong_root_is_not_taken_for_ignored_files(tmp_path):
    photo_set(tmp_path, 3)
    commit_all(tmp_path)
    (tmp_path / ".gitignore").write_text("*.jpg\n")
    done = run("check", "train.csv", "--staged", "--image", "moved/{path}", cwd=tmp_path)
    assert (done.returncode, "None of the files" in done.stderr) == (2, True)


def test_a_mended_working_copy_does_not_vouch_for_what_is_staged(tmp_path):
    photo_set(tmp_path, 2)
    commit_all(tmp_path)
    (tmp_path / "images/1.jpg").write_bytes(b"cut")
    git(tmp_path, "add", "images")
    save_picture(tmp_path / "images/1.jpg", 5)
    done = run("check", "train.csv", "--staged", cwd=tmp_path)
    assert (done.returncode, "differs from what is staged" in done.stderr) == (2, True)


def test_ids_without_files_ask_for_a_template(tmp_path):
    write_csv(tmp_path / "train.csv", ["id"], [["a"], ["b"]])
    (tmp_path / ".gitignore").write_text("images/\n")
    git(tmp_path, "init")
    done = run("check", "train.csv", "--staged", cwd=tmp_path)
    assert (done.returncode, "If Git ignores the images" in done.stderr) == (2, True)


def test_for_git_a_member_is_its_archive(tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    (project / ".gitignore").write_text("ignored.zip\nabsent.zip\n")
    for seed, name in enumerate(["tracked", "ignored", "new"]):
        with zipfile.ZipFile(project / f"{name}.zip", "w") as archive:
            archive.write(save_picture(tmp_path / "1.jpg", seed), "cats/1.jpg")
    paths = [f"{name}.zip::cats/1.jpg" for name in ("tracked", "ignored", "new", "absent")]
    write_csv(project / "train.csv", ["path"], [[p] for p in [*paths, "ignored.zip::cats/2.jpg"]])
    commit_all(project)
    git(project, "rm", "--cached", "new.zip")
    _, report, named = hook(project, "train.csv")
    assert named == {"untracked-file": [paths[2]], "missing-file": ["ignored.zip::cats/2.jpg"]}
    assert "Skipped 1 absent file that Git ignores; such rows go unchecked." in report["notes"]
    assert len(hook(project, "new.zip")[2]["untracked-file"]) == 1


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

    (project / "data/images/unlisted.jpg").write_bytes(first.read_bytes()[:-300])
    git(project, "add", ".")
    assert "images/unlisted.jpg" in refusal()

    save_picture(project / "data/images/new.jpg", 9)
    listed = manifest.read_text() + "images/new.jpg\n"
    manifest.write_text(listed)
    assert "untracked-file" in refusal()

    manifest.write_text(listed)
    (project / ".pre-commit-config.yaml").write_text(hook)
    (project / "pyproject.toml").write_text('[tool.preflight]\nmanifest = "data/train.csv"\n')
    manifest.write_text(listed + "images/private.jpg\n")
    (project / ".gitignore").write_text("private.jpg\n")
    git(project, "add", ".")
    status, shown = attempt()
    assert (status, "Passed" in shown, "Skipped 1 absent file" in shown) == (0, True, True)
