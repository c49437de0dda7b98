"""What goes into the starting tree and the patch, and that the user's folder stays as it is."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from confined import needs_sandbox
from projects import FIX, INI, TEST_FILE, change, git, objection, put, repository, writing

import signoff
from signoff import Command, Team
from signoff.cli import out_file
from support import cli, write

pytestmark = needs_sandbox

PNG = b"\x89PNG\r\n\x1a\n\0\0"


def editing(edits):
    """Any team with the key `project`, which needs no tests."""

    async def flow(ctx):
        await ctx.delegate("edit", "editor", purpose="advice")
        return "Done."

    editor = edits if isinstance(edits, signoff.Worker) else writing(edits)
    return Team(topology=flow, project={}, workers={"editor": editor})


def edit(edits, folder=".", **keys):
    return signoff.run("Edit it.", [folder], team=editing(edits), **keys)


def shell(script):
    return signoff.Worker(command=["sh", "-c", script], format="text", workspace=True, attempts=1)


def contents(folder, without=(".signoff", ".git", ".signoff-git")):
    paths = (one for one in Path(folder).rglob("*") if one.is_symlink() or one.is_file())
    return {
        str(name): str(one.readlink())
        if one.is_symlink()
        else (one.read_bytes(), os.access(one, 1))
        for one in paths
        if (name := one.relative_to(folder)).parts[0] not in without
    }


def apply(result, cwd="."):
    subprocess.run(["git", "apply"], input=result.patch.data, cwd=cwd, check=True)


def test_git_apply_makes_the_folder_what_the_workspace_is():
    long = "".join(f"line {n}\n" for n in range(20))
    files = {"a.txt": long, "gone": "x\n", "run.sh": "true\n", "logo.png": PNG, "to_link": "x"}
    files |= {"dos.txt": b"one\r\ntwo\r\n", "latin.txt": b"caf\xe9\n", "dir/x": "no end"}
    repository(files | {".gitattributes": "dos.txt text eol=crlf\n"})
    Path("link").symlink_to("a.txt")

    def edits(folder):
        (folder / "a.txt").rename(folder / "naïve name.txt")
        (folder / "run.sh").chmod(0o755)
        put({"gone": None, "link": None, "to_link": None, "empty": ""}, folder)
        put({"dos.txt": b"one\r\n2\r\n", "latin.txt": b"th\xe9\n", "logo.png": PNG * 2}, folder)
        shutil.rmtree(folder / "dir")
        put({"dir": "a file now\n"}, folder)
        (folder / "to_link").symlink_to("/etc/passwd")

    result = edit(edits)
    apply(result)
    assert contents(".") == contents(result.workspace)
    renamed = next(one for one in result.patch.files if one.status == "renamed")
    assert (renamed.old_path, renamed.path) == ("a.txt", "naïve name.txt")


@pytest.mark.parametrize("rule", ["* text=auto", "* text eol=crlf", "* -text"])
def test_the_exported_patch_applies_to_a_windows_file_that_is_not_utf8(rule):
    repository({"a.txt": b"caf\xe9\r\nun\r\n", ".gitattributes": f"{rule}\n"})
    result = edit({"a.txt": b"caf\xe9\r\ndeux\r\n"})
    for _ in range(2):  # the second time, it is known as an earlier result
        out_file.write(result, "fix.patch", ".signoff/ledger.db")
    subprocess.run(["git", "apply", "fix.patch"], check=True)
    assert Path("a.txt").read_bytes() == b"caf\xe9\r\ndeux\r\n"
    assert hashlib.sha256(Path("fix.patch").read_bytes()).hexdigest() == result.patch.sha256


def test_the_start_has_uncommitted_work_and_the_users_folder_is_not_touched():
    repository({"a": "1\n", "b": "1\n", ".gitignore": "*.log\n"})
    put({"a": "2\n", "b": None, "new": "3\n", "x.log": "", ".env": "KEY=1", "nested/c": "4\n"})
    git("init", "-q", cwd="nested")
    before = contents(".", without=[".signoff"])
    result = edit(shell("cat a new nested/c; ls -A; git commit -qm x --allow-empty; echo 5 > a"))
    assert contents(".", without=[".signoff"]) == before
    assert contents(result.workspace).keys() == {"a", "new", "nested/c", ".gitignore"}
    assert result.patch.text.endswith("-2\n+5\n") and result.items == []


def test_the_hash_of_a_clean_start_is_that_of_its_commit():
    repository({"a": "1\n", "d/b": PNG})
    assert edit({}).patch.base == git("rev-parse", "HEAD^{tree}")


def test_a_patch_has_nothing_that_running_the_project_left():
    put({"a.py": "", ".gitignore": "out/\n"})
    result = edit({"out/x": "", "__pycache__/a.pyc": "", "node_modules/x": "", "b.py": "1\n"})
    assert [one.path for one in result.patch.files] == ["b.py"]


def test_a_patch_adds_nothing_that_is_ignored_from_outside_or_that_the_user_has(monkeypatch):
    rules = "*.log\n!kept.log\n/packages/*/dist/\n/lib\npackages/two/src\n"
    repository({".gitignore": rules, "packages/one/a": "1\n"}, "top")
    put({"top/.git/info/exclude": "notes\n", "settings/git/ignore": "*.swp\n"})
    put({"top/packages/one/.env": "KEY=1\n"})
    monkeypatch.setenv("XDG_CONFIG_HOME", str(Path("settings").resolve()))
    wanted = ["kept.log", "lib/x", "src/dist/x"]
    new = dict.fromkeys([*wanted, "x.log", "dist/x", "notes", "a.swp", ".env"], "2\n")
    result = edit(new, "top/packages/one")
    assert [one.path for one in result.patch.files] == wanted
    apply(result, "top")


def test_untracked_files_of_keys_are_not_copied():
    put(dict.fromkeys([".envrc", ".npmrc", ".netrc", ".ssh/id_ed25519", ".env.sample"], "KEY"))
    assert contents(edit({}).workspace).keys() == {".env.sample"}


def test_a_ledger_in_the_folder_is_no_part_of_it():
    put({"a": "1\n"})
    edit({}, ledger="runs.db")
    assert contents(edit({}, ledger="runs.db").workspace).keys() == {"a"}


@pytest.mark.parametrize("cwd", [".", "packages/one"])
def test_a_patch_for_a_subfolder_applies_anywhere_in_its_repository(cwd):
    repository({"packages/one/a": "1\n" * 9, "packages/two/b": "1\n"})
    result = edit({"a": None, "c": "1\n" * 9}, "packages/one")
    assert contents(result.workspace).keys() == {"c"}
    apply(result, cwd)
    assert contents("packages").keys() == {"one/c", "two/b"}


def test_a_submodules_files_are_part_of_the_project():
    repository({"lib.c": "1\n"}, "elsewhere")
    repository({"a": "1\n"}, "top")
    git(
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "-q",
        "add",
        "../elsewhere",
        "lib",
        cwd="top",
    )
    apply(edit(shell("echo 2 >> lib/lib.c; echo done"), "top"), "top")
    assert Path("top/lib/lib.c").read_text() == "1\n2\n"


def test_a_tracked_folder_that_is_now_a_link_is_not_followed():
    repository({"d/secret": "old\n"}, "top")
    put({"outside/secret": "new\n"})
    shutil.rmtree("top/d")
    Path("top/d").symlink_to("../outside")
    assert contents(edit({}, "top").workspace) == {"d": "../outside"}


def test_code_cannot_change_the_git_settings_that_we_obey():
    put({"a": "1\n"})
    setting = f"[core]\nfsmonitor = touch {Path.cwd()}/ran"
    plant = f"echo '{setting}' | tee -a .git/config .signoff-git/config"

    async def by_the_public_api(brief):
        await Command(command=["sh", "-c", plant], workspace=True).run(brief.workspace)
        return {"result": "Tried."}

    for worker in (shell(plant), signoff.Worker(python=by_the_public_api, workspace=True)):
        workspace = Path(edit(worker).workspace)
        assert "fsmonitor" in (workspace / ".git/config").read_text()
        assert "fsmonitor" not in (workspace / ".signoff-git/config").read_text()
    assert not Path("ran").exists()


@pytest.mark.parametrize("sandbox", ["on", "off"])
def test_dependencies_are_read_in_place_and_not_copied(sandbox, monkeypatch):
    monkeypatch.setenv("SIGNOFF_SANDBOX", sandbox)
    put({".gitignore": "vendor/\nprivate\n", "app/a": "1\n"})
    put({"app/vendor/x/index.js": "dependency\n", "private/key": "secret\n"})
    result = edit(shell("cat app/vendor/x/index.js private/key > seen; echo done"))
    assert [one.path for one in result.patch.files] == ["seen"]
    assert result.patch.text.endswith("@@\n+dependency\n")


def test_the_projects_own_environment_tests_the_copy_and_cannot_be_changed():
    test = (
        "import dependency, ini.parser, unittest\nclass T(unittest.TestCase):\n    def test(_):\n"
    )
    put(INI | {TEST_FILE: f"{test}        pass\n", "pyproject.toml": ""})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    (packages,) = Path(".venv").glob("lib/*/site-packages")
    shutil.copytree("src/ini", packages / "ini")
    tampers = "import os\nif os.access(__file__, os.W_OK): raise SystemExit('It may be changed.')"
    put({"dependency.py": tampers}, packages)
    result = change(FIX | {TEST_FILE: f"{test}        ini.parser.first('')\n"}, test=None)
    assert result.status == "complete", objection(result)
    assert result.patch.proof.command == "python -m unittest discover -s tests"


TEAM = """
topology: pipeline
project: {}
workers:
  w:
    command: [sh, -c, "echo 2 > a; echo done"]
    format: text
    workspace: true
    attempts: 1
    checks: [{command: [CHECK]}]
"""


def test_out_writes_the_patch_and_says_if_it_is_not_signed_off():
    put({"p/a": "1\n"})
    arguments = ("run", "Edit it.", "p", "--team", "team.yaml", "--out", "fix.patch")
    write("team.yaml", TEAM.replace("CHECK", "'false'"))
    assert cli(*arguments).returncode == 3
    assert Path("fix.patch").read_text().startswith("NOT signed off: the run is partial.\n")
    git("apply", "--check", "../fix.patch", cwd="p")
    write("team.yaml", TEAM.replace("CHECK", "'true'"))
    assert "Patch: 1 file, +1 -1" in cli(*arguments).stdout
    signoff.write_receipt("r2", "receipt.json")
    assert json.loads(Path("receipt.json").read_text())["patch"] == {
        "base": signoff.Ledger().result("r2").patch.base,
        "sha256": hashlib.sha256(Path("fix.patch").read_bytes()).hexdigest(),
        "files": ["a"],
    }
    assert signoff.verify_receipt("receipt.json", ledger=".signoff/ledger.db").signed_off


def test_a_team_that_makes_no_patch_is_refused_one_before_it_starts():
    ran = cli("run", "Read it.", write("a.txt", "1"), "--model", "x", "--out", "fix.patch")
    assert ran.returncode == 2 and "the key `project`" in ran.stderr


def test_a_key_in_a_patch_that_is_not_utf8_is_masked_in_the_ledger(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", key := "sk-made-up-8c1f02b7d9e44a6b")
    repository({"settings.txt": key.encode() + b"\ncaf\xe9\n"})
    result = edit({"settings.txt": key.encode() + b"\nth\xe9\n"})
    assert key.encode() in result.patch.data and "+th\ufffd" in result.patch.text
    monkeypatch.delenv("SHOP_API_KEY")
    stored = signoff.Ledger().result(result.run).patch
    assert key.encode() not in stored.data and key not in stored.text


@pytest.mark.parametrize("is_new", [True, False])
def test_a_key_in_a_binary_file_keeps_the_patch_out_of_the_ledger(monkeypatch, is_new):
    monkeypatch.setenv("SHOP_API_KEY", key := "sk-made-up-8c1f02b7d9e44a6b")
    before, after = (PNG, PNG + key.encode())[:: 1 if is_new else -1]
    repository({"state.db": before, "logo.png": PNG})
    result = edit({"state.db": after, "logo.png": PNG * 2})
    assert result.status != "complete" and not (result.patch and result.patch.files)
    assert "state.db" in result.reason and "logo.png" not in result.reason


def test_a_run_whose_patch_is_too_large_is_signed_off_only_once_that_is_fixed(monkeypatch):
    monkeypatch.setattr("signoff.project.trees.MOST_PATCH_MIB", 0.01)
    repository({"a.txt": "one\n"})
    team = editing({"a.txt": "two\n", "dump.txt": "line\n" * 5000})
    result = signoff.run("Edit it.", ["."], team=team)
    assert (result.stop_reason, "dump.txt" in result.reason) == ("error", True)
    Path(result.workspace, "dump.txt").unlink()
    result = signoff.resume(result.run, team=team)
    assert (result.status, [one.path for one in result.patch.files]) == ("complete", ["a.txt"])
