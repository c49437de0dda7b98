"""What a project's commands need in the sandbox: its dependencies and toolchains, read-only.

The copy is shown at the path of the user's own folder. So an editable install, a script's `#!` line
and a link in node_modules all lead to the copy, and never to the original.
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from signoff.programs import sandbox
from signoff.programs.sandbox import Environment
from signoff.project import folder as folders
from signoff.project.trees import CACHE

_DEPENDENCIES = re.compile(r"node_modules|vendor|\.yarn|.*\.egg-info")
_BUILT = re.compile(r"_?version\.py|.*\.(so|node)|\.pnp\..*js")
"""Ignored files that an install leaves among the source. Others may hold secrets."""
_VIRTUAL = (".venv", "venv", "env", ".env")

_MARKERS = {"node": "package.json", "go": "go.mod", "cargo": "Cargo.toml"}
_WORDS = {"node": {"node", "npm", "npx", "yarn", "pnpm"}, "go": {"go"}, "cargo": {"cargo"}}


def of_folder(
    folder: Path, command: str, ignored: Sequence[Path], also: Sequence[Path]
) -> Environment:
    """`command` is the test command, if one was given. Of the `ignored` paths only dependencies
    are shown, and `also` are more paths to show."""
    top = folders.repository_around(folder) or folder
    places = [folder, *(one for one in folder.parents if one.is_relative_to(top))]
    words = re.findall(r"[^\s;&|()'\"=]+", command)
    found = Environment(home=folder, read=(*filter(_is_a_dependency, ignored), *also))
    found += _python(places, words)
    for name, toolchain in (("node", _node), ("go", _go), ("cargo", _cargo)):
        is_used = (folder / _MARKERS[name]).exists() or _WORDS[name].intersection(words)
        if is_used and (program := shutil.which(name)):
            found += toolchain(Path(program), places)
    if words and not shutil.which(words[0], path=sandbox.search_path(found)):
        found += _program(shutil.which(words[0]), folder)
    return found


def for_copy(environment: Environment, copy: Path) -> Environment:
    """With the variables that make commands use this copy, and not an installed package."""
    root = Path(sandbox.path_of(str(copy), environment))
    has_src_layout = (copy / "src").is_dir() and not (copy / "src/__init__.py").exists()
    variables = {
        "PYTHONPATH": os.pathsep.join(map(str, [root / "src"] * has_src_layout + [root])),
        "GOCACHE": str(root / CACHE / "go"),
    }
    return environment + Environment(variables=variables)


def python_of(environment: Environment) -> Path:
    path = sandbox.search_path(environment)
    return Path(shutil.which("python", path=path) or shutil.which("python3", path=path) or "")


def has_pytest(python: Path) -> bool:
    return any(python.parent.parent.glob("lib/python3*/*-packages/pytest"))


def _is_a_dependency(path: Path) -> bool:
    usual = _DEPENDENCIES if path.is_dir() else _BUILT
    return bool(usual.fullmatch(path.name)) or _is_virtual(path)


def _is_virtual(folder: Path) -> bool:
    return any(map(os.path.exists, (folder / "pyvenv.cfg", folder / "conda-meta")))


def _python(places: Sequence[Path], words: Sequence[str]) -> Environment:
    """The one that the command names, the project's own, the active one, or one that has pytest."""
    named = (Path(word).parent.parent for word in words if os.sep in word)
    own = (place / name for place in places for name in _VIRTUAL)
    active = (Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.getenv(name))
    prefixes = (Path(os.path.normpath(places[0] / one)) for one in (*named, *own, *active))
    if prefix := next(filter(_is_virtual, prefixes), None):
        return _of_python(prefix / "bin/python")
    if not has_pytest(Path(sys.executable)):
        asked = _ask("python3", "-ISc", "import sys; print(sys.executable)")
        if asked and has_pytest(Path(asked[0])):
            return _of_python(Path(asked[0]))
    return Environment()


def _of_python(python: Path) -> Environment:
    links = sandbox.links_to(python)
    prefixes = {python.parent.parent, links[-1].parent.parent, python.resolve().parent.parent}
    parts = (part for prefix in sorted(prefixes) for part in sandbox.parts_of(prefix))
    return Environment(read=(*parts, *links), path=(python.parent,), variables={"UV_NO_SYNC": "1"})


def _node(node: Path, places: Sequence[Path]) -> Environment:
    """A package of a monorepo finds its dependencies in the folders above it too."""
    modules = tuple(one for place in places if (one := place / "node_modules").is_dir())
    real = _ask(str(node), "-p", "process.execPath")  # a version manager's shim knows the real one
    variables = {"npm_config_update_notifier": "false", "npm_config_offline": "true"}
    own = Environment(
        read=modules, path=tuple(one / ".bin" for one in modules), variables=variables
    )
    return own + _program(real[0] if real else None, places[0])


def _go(go: Path, places: Sequence[Path]) -> Environment:
    if len(found := _ask(str(go), "env", "GOROOT", "GOMODCACHE")) != 2:
        return Environment()
    root, modules = map(Path, found)
    variables = {"GOMODCACHE": str(modules), "GOPROXY": "off", "GOTOOLCHAIN": "local"}
    programs = Environment(read=(root, modules), path=(root / "bin",), variables=variables)
    return programs + _program(str(go), places[0])


def _cargo(cargo: Path, places: Sequence[Path]) -> Environment:
    """Only the downloaded crates of Cargo's home are shown, since it also holds credentials."""
    if not (sysroot := _ask(str(cargo.with_name("rustc")), "--print", "sysroot", cwd=places[0])):
        return Environment()
    home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    crates = Environment(
        read=(home / "registry", home / "git"),
        variables={"CARGO_HOME": str(home), "CARGO_NET_OFFLINE": "true"},
    )
    return crates + _program(f"{sysroot[0]}/bin/rustc", places[0])


def _program(program: str | None, project: Path) -> Environment:
    if not program or not (path := Path(program)).is_absolute() or project in path.parents:
        return Environment()
    links = sandbox.links_to(path)
    shown = (*sandbox.parts_of(links[-1].parent.parent), *links)
    return Environment(read=shown, path=() if sandbox.is_system(path) else (path.parent,))


def _ask(*command: str, cwd: Path = Path("/")) -> list[str]:
    """The lines that a toolchain on this machine prints. It may not download another."""
    variables = os.environ | {"RUSTUP_AUTO_INSTALL": "0", "GOTOOLCHAIN": "local"}
    try:
        return subprocess.check_output(
            command, cwd=cwd, env=variables, text=True, timeout=60, stderr=subprocess.DEVNULL
        ).splitlines()
    except (OSError, subprocess.SubprocessError):
        return []
