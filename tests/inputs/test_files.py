import os
import sys
from pathlib import Path

import pytest

from signoff.core.contract import Item, Unreadable
from signoff.core.errors import UsageError
from signoff.inputs import discovery, limits
from signoff.inputs.files import read_paths

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs pipes, links and any byte names")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*names, content=b"text"):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def ids(*paths):
    return [item.id for item in read_paths(paths).read]


def deny(monkeypatch, method, name):
    """Modes do not stop root, whom tests often run as."""
    allowed = getattr(Path, method)

    def guarded(path):
        if path.name == name:
            raise PermissionError
        return allowed(path)

    monkeypatch.setattr(Path, method, guarded)


def test_a_folder_gives_its_files_in_order_without_hidden_ones():
    make("docs/z.txt", "docs/m/b.txt", "docs/a.txt", "docs/.env", ".signoff/ledger.db")
    expected = [Item(id=f"docs/{name}.txt", text="text") for name in ("a", "m/b", "z")]
    assert read_paths(["./docs/"]).read == read_paths(["."]).read == expected


def test_a_file_named_in_several_ways_is_one_item(tmp_path):
    make("docs/a.txt", "docs/b.txt")
    paths = ["docs/b.txt", "docs", "docs/../docs/*", tmp_path / "docs/a.txt"]
    assert ids(*paths) == ["docs/b.txt", "docs/a.txt"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("d/*.txt", ["d/a.txt"]),
        ("./d/**/*.txt", ["d/a.txt", "d/s/c.txt"]),
        ("d/**", ["d/a.txt", "d/b.md", "d/s/c.txt"]),
        ("*/[ab].*", ["d/a.txt", "d/b.md"]),
        ("d/?", ["d/s/c.txt"]),
        ("d/.*", ["d/.h.txt"]),
    ],
)
def test_a_glob_matches_as_in_a_shell(pattern, expected):
    make("d/a.txt", "d/b.md", "d/s/c.txt", "d/.h.txt")
    assert ids(pattern) == expected


def test_an_absolute_glob_gives_absolute_ids(tmp_path):
    make("a.txt")
    assert ids(tmp_path / "*.txt") == [(tmp_path / "a.txt").as_posix()]


def test_a_name_with_glob_characters_means_itself():
    make("a[1].txt", "a1.txt", "[draft]/b.txt", "d/c.txt")
    assert ids("a[1].txt", "[draft]/*.txt") == ["a[1].txt", "[draft]/b.txt"]


def test_the_nearest_gitignore_decides():
    make("d/a.log", "d/a.txt", "d/build/x.txt", "d/s/keep.log", "d/s/b.log", "d/s/a.txt")
    make("d/.gitignore", content=b"\xef\xbb\xbf*.log\r\nbuild/\r\n/a.txt\r\n!\r\nbad\\\r\n# \xe9")
    make("d/s/.gitignore", content=b"!keep.log")
    assert ids("d") == ["d/s/a.txt", "d/s/keep.log"]


def test_a_folder_inherits_the_gitignore_of_its_repository():
    make(".git/HEAD", "x/d/a.log", "x/d/b.txt", "x/d/c.txt")
    make(".gitignore", content=b"*.log\n/x/d/b.txt")
    assert ids("x/d") == ["x/d/c.txt"]


def test_what_is_named_is_read_though_ignored_or_hidden():
    make(".git/HEAD", "data/a.txt", "b.log", "c.log", ".notes/d.txt")
    make(".gitignore", content=b"data/\n*.log")
    assert ids("data", "b.log", "*.log", ".notes") == [
        "data/a.txt",
        "b.log",
        "c.log",
        ".notes/d.txt",
    ]


def test_ignored_and_hidden_files_are_named_and_a_big_folder_of_them_is_counted():
    make("d/a.txt", "d/a.log", "d/.env", "d/signed/b.txt", "d/signed/old/c.txt", "d/.old/e.txt")
    make(*(f"d/node_modules/p{n}/index.js" for n in range(21)))
    make("d/.gitignore", content=b"*.log\nsigned/\nnode_modules/")
    assert read_paths(["d"]).left_out == {
        **dict.fromkeys(["d/.env", "d/.old/e.txt", "d/a.log"], 1),
        **dict.fromkeys(["d/signed/b.txt", "d/signed/old/c.txt"], 1),
        "d/node_modules/": 21,
    }


def test_what_programs_keep_for_themselves_is_not_counted_as_left_out():
    make("a.txt", ".git/HEAD", ".DS_Store", "._a.txt", "~$a.docx", ".~lock.a.odt#", ".old/.gitkeep")
    make(".signoff/ledger.db", ".runs/ledger.db", "ours.db")
    make(".gitignore", content=b"*.db")
    ours = [Path(name).resolve() for name in (".runs/ledger.db", "ours.db")]
    assert read_paths(["."], ours=ours).left_out == {}


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["d/*.txt"], ["d/.h.txt"]),
        (["d/*/*.txt"], ["d/.old/b.txt"]),
        (["d/**/*.txt"], ["d/.h.txt", "d/.old/b.txt", "d/.old/s/c.txt"]),
        (["d/*"], ["d/.h.md", "d/.h.txt", "d/.old/b.md", "d/.old/b.txt", "d/.old/s/c.txt"]),
        (["d", "d/.old", "d/../d/.h.md", "d/*"], ["d/.h.txt"]),
        (["d/a.txt"], []),
    ],
)
def test_a_file_is_left_out_only_if_a_path_would_take_it_in_and_no_other_does(paths, expected):
    make("d/a.txt", "d/s/a.txt", "d/.h.txt", "d/.h.md", "d/.old/b.txt", "d/.old/b.md")
    make("d/.old/s/c.txt")
    assert read_paths(paths).left_out == dict.fromkeys(expected, 1)


@linux
def test_a_hidden_link_counts_as_one_file_and_is_not_followed():
    make("d/a.txt", "other/b.txt")
    Path("d/.out").symlink_to("../other")
    assert read_paths(["d"]).left_out == {"d/.out": 1}


def test_past_a_number_of_names_a_folder_stands_for_its_left_out_files(monkeypatch):
    monkeypatch.setattr(discovery, "MOST_NAMES", 3)
    make("d/a.txt", "d/.env", *(f"d/logs/.{n}" for n in range(5)))
    assert read_paths(["d"]).left_out == {"d/.env": 1, "d/logs/": 5}
    make(*(f"d/{n}/deep/.cache" for n in range(4)))
    assert read_paths(["d"]).left_out == {"d/": 10}


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0", "not a text file"),
        (b"%PDF-1.4\n1 0 obj\n", "not a text file"),
        (b"PK\x03\x04\x14\0", "not a text file"),
        (b"caf\xe9", "--encoding windows-1252"),
    ],
)
def test_a_file_that_is_not_text_stays_in_the_scope(content, reason):
    make("d/bad", content=content)
    make("d/good")
    bad, good = read_paths(["d"]).read
    assert isinstance(bad, Unreadable)
    assert bad.id == "d/bad"
    assert reason in bad.reason
    assert good == Item(id="d/good", text="text")


@linux
def test_pipes_and_broken_links_are_unreadable():
    os.mkfifo("pipe")
    Path("broken").symlink_to("gone")
    Path("loop").symlink_to("loop")
    for paths in (["."], ["*"], ["broken", "loop", "pipe"]):
        assert [(item.id, item.reason.split(".")[0]) for item in read_paths(paths).read] == [
            ("broken", "a broken link"),
            ("loop", "a broken link"),
            ("pipe", "a pipe, socket or device"),
        ]


@linux
@pytest.mark.parametrize("path", ["d", "d/**/*.txt"])
def test_links_to_folders_are_followed_but_not_in_circles(path):
    make("d/a.txt", "other/b.txt", "outside.txt")
    for name, target in {"out": "../other", "self": ".", "again": ".", "up": ".."}.items():
        Path("d", name).symlink_to(target)
    assert ids(path) == ["d/a.txt", "d/out/b.txt"]


def link(name, target):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).symlink_to(Path(target).absolute())


def texts(*paths):
    return {one.id: getattr(one, "text", None) for one in read_paths(paths).read}


@pytest.fixture
def project(monkeypatch):
    make("home/notes.txt", "project/.ssh/key.txt", content=b"secret")
    make("project/d/a.txt", "project/shared/b.txt")
    monkeypatch.chdir("project")


@linux
@pytest.mark.usefixtures("project")
@pytest.mark.parametrize("target", ["../home/notes.txt", ".ssh/key.txt"])
@pytest.mark.parametrize("path", ["d", ".", "d/*.txt", "**/*.txt", "*/link.txt", "d/**", "?"])
def test_a_found_link_to_a_hidden_or_outside_file_is_not_read(path, target):
    link("d/link.txt", target)
    (stray,) = (one for one in read_paths([path]).read if one.id == "d/link.txt")
    assert "name it directly" in stray.reason


@linux
@pytest.mark.usefixtures("project")
@pytest.mark.parametrize("target", ["../home", ".ssh"])
@pytest.mark.parametrize("path", ["d", "d/*", "d/**/*.txt", "d/*/*.txt", "*/link/*.txt"])
def test_a_found_link_to_a_hidden_or_outside_folder_is_one_unreadable_item(path, target):
    link("d/link", target)
    assert {name: text for name, text in texts(path).items() if name != "d/a.txt"} == {
        "d/link": None
    }


@linux
@pytest.mark.usefixtures("project")
def test_a_link_is_followed_within_the_project_or_if_it_or_its_target_is_named():
    link("d/in.txt", "shared/b.txt")
    link("d/out", "../home")
    near = {"d/a.txt": "text", "d/in.txt": "text"}
    assert texts("d/**/[ai]*.txt") == near
    for named in ("d/out", "d/out/*.txt", "../home"):
        assert texts("d", named) == near | {"d/out/notes.txt": "secret"}


@linux
def test_a_name_that_is_not_utf_8_is_escaped():
    make(os.fsdecode(b"caf\xe9.txt"))
    assert ids(".") == ["caf\\xe9.txt"]


@pytest.mark.parametrize("path", ["d", "d/**/*.txt"])
def test_what_may_not_be_read_stays_in_the_scope(monkeypatch, path):
    make("d/a.txt", "d/locked/b.txt")
    deny(monkeypatch, "read_bytes", "a.txt")
    deny(monkeypatch, "iterdir", "locked")
    assert [(item.id, item.reason[:13]) for item in read_paths([path]).read] == [
        ("d/a.txt", "no permission"),
        ("d/locked", "no permission"),
    ]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("doc/a.txt", "doc/a.txt: no such file or folder. Did you mean 'docs/a.txt'?"),
        ("docs/zzzzzzzz", "docs/zzzzzzzz: no such file or folder. Check the path."),
        ("docs/*.md", "docs/*.md: no file matches."),
        ("empty", "empty: the folder has no files"),
        ("", "A path is empty."),
    ],
)
def test_a_path_that_gives_nothing_is_an_error(path, message):
    make("docs/a.txt", "empty/.keep")
    with pytest.raises(UsageError) as caught:
        read_paths(["docs", path])
    assert str(caught.value).startswith(message)
    assert "\n" not in str(caught.value)


def test_an_unknown_encoding_is_not_blamed_on_the_files():
    make("a.txt")
    with pytest.raises(UsageError, match="Unknown encoding"):
        read_paths(["a.txt"], "klingon")


def test_too_many_files_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ITEMS", 2)
    make("a", "b", "c")
    assert ids("a", "b") == ["a", "b"]
    with pytest.raises(UsageError, match="over the limit of 2 files"):
        read_paths(["."])


def test_an_encoding_applies_only_to_the_files_that_are_not_utf_8():
    make("d/a.txt", content="Café: €900".encode())
    make("d/b.txt", content="Café: €800".encode("cp1252"))
    texts = [item.text for item in read_paths(["d"], "windows-1252").read]
    assert texts == ["Café: €900", "Café: €800"]


@pytest.mark.parametrize("encoding", ["utf-16le", "iso-2022-jp", "shift_jis"])
def test_an_encoding_that_could_pass_for_utf_8_still_applies(encoding):
    make("d/a.txt", content=b"Rent: 90")
    make("d/b.txt", content="Rent: 80 あ".encode(encoding))
    assert [item.text for item in read_paths(["d"], encoding).read] == ["Rent: 90", "Rent: 80 あ"]


def test_what_windows_keeps_in_a_folder_is_no_item():
    make("d/a.txt", "d/Thumbs.db", "d/desktop.ini")
    assert ids("d") == ["d/a.txt"]
