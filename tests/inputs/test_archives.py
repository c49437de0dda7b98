import io
import stat
import struct
import warnings
import zlib
from pathlib import Path
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile, ZipInfo

import pytest

from signoff.core.contract import Item
from signoff.core.errors import UsageError
from signoff.inputs import limits
from signoff.inputs.files import read_paths


def zipped(members, method=ZIP_DEFLATED):
    data = io.BytesIO()
    with ZipFile(data, "w", method) as archive, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of duplicate names
        for name, content in members.items() if isinstance(members, dict) else members:
            archive.writestr(name, content)
    return data.getvalue()


def read(data, *paths, encoding=None):
    """Each item's text, or else why it has none."""
    Path("room.zip").write_bytes(data)
    found = read_paths(paths or ["room.zip"], encoding).read
    return {x.id: x.text if isinstance(x, Item) else f"unread: {x.reason}" for x in found}


def test_members_are_items_in_the_order_of_their_names():
    inner = zipped({"old.html": "<p>Rent: <b>800</b></p>"})
    members = {"z.txt": "Z", "leases/": "", "leases/b.txt": "B", "2019.ZIP": inner}
    assert [*read(zipped(members), ".").items()] == [
        ("room.zip/2019.ZIP/old.html", "Rent: 800"),
        ("room.zip/leases/b.txt", "B"),
        ("room.zip/z.txt", "Z"),
    ]


def test_a_member_or_a_folder_of_them_can_be_named():
    data = zipped({"a/x.txt": "X", "a/y.txt": "Y", "b.txt": "B", ".c": "C", "d.txt": "D"})
    found = read(data, "room.zip/a", "room.zip/b.txt", "room.zip/.c", "room.zip/a/x.txt")
    assert [*found.values()] == ["X", "Y", "B", "C"]
    with pytest.raises(UsageError, match=r"room\.zip has no such file"):
        read(data, "room.zip/e.txt")


def test_a_real_folder_may_end_in_zip():
    Path("x.zip").mkdir()
    Path("x.zip/a.txt").write_text("A")
    assert read_paths(["x.zip"]).read == [Item(id="x.zip/a.txt", text="A")]


def test_every_path_stays_inside_and_no_member_hides_another():
    names = ["../up.txt", "/root.txt", "C:\\d\\win.txt", "a.txt", "a.txt", "./A.txt", "d", "x\ny"]
    found = read(zipped([(name, str(n)) for n, name in enumerate(names)]))
    assert {name.removeprefix("room.zip/"): text for name, text in found.items()} == {
        "up.txt": "0",
        "root.txt": "1",
        "d/win.txt": "2",
        "A.txt": "5",
        "a (2).txt": "3",
        "a (3).txt": "4",
        "d (2)": "6",
        "x_y": "7",
    }
    assert [*Path().iterdir()] == [Path("room.zip")]


def test_litter_is_dropped_and_hidden_files_are_named():
    litter = ["__MACOSX/d/._a.txt", "d/.DS_Store", "d/Thumbs.db", "d/~$a.docx", ".git/config"]
    assert [*read(zipped(dict.fromkeys([*litter, "d/a.txt", "d/.env"], "x")))] == [
        "room.zip/d/a.txt"
    ]
    assert read_paths(["room.zip"]).left_out == {"room.zip/d/.env": 1}


@pytest.mark.parametrize(
    ("raw", "encoding", "name"),
    [
        ("Cafe\u0301".encode(), None, "Café"),
        ("Cafe\u0301".encode(), "windows-1252", "Café"),
        ("Mietverträge".encode("cp437"), None, "Mietverträge"),
        ("São Paulo".encode("cp850"), "windows-1252", "São Paulo"),
        ("Договор".encode("cp866"), "windows-1251", "Договор"),
        ("予定表".encode("cp932"), "shift_jis", "予定表"),  # its last byte is a backslash
    ],
)
def test_names_that_do_not_state_their_encoding(raw, encoding, name):
    data = zipped({"Q" * len(raw): "x"}).replace(b"Q" * len(raw), raw)
    assert [*read(data, encoding=encoding)] == [f"room.zip/{name}"]


def test_a_name_in_the_unicode_path_field_wins():
    entry, name = ZipInfo("__.txt"), "契約.txt".encode()
    entry.extra = struct.pack("<HHBI", 0x7075, 5 + len(name), 1, zlib.crc32(b"__.txt")) + name
    assert [*read(zipped([(entry, "x")]))] == ["room.zip/契約.txt"]


def test_a_bad_member_costs_only_itself():
    link, packed = ZipInfo("link.txt"), ZipInfo("bzip.txt")
    link.external_attr, packed.compress_type = (stat.S_IFLNK | 0o777) << 16, ZIP_BZIP2
    members = [("locked.txt", "x"), (ZipInfo("torn.txt"), "rent 900"), ("good.txt", "fine")]
    data = bytearray(zipped([*members, (link, "good.txt"), (packed, "x"), ("in.zip", "no")]))
    data[data.index(b"PK\x01\x02") + 8] |= 1
    found = read(bytes(data).replace(b"rent 900", b"rent 100"))
    assert {name.removeprefix("room.zip/"): text[:22] for name, text in found.items()} == {
        "good.txt": "fine",
        "locked.txt": "unread: locked by a pa",
        "torn.txt": "unread: damaged in its",
        "link.txt": "unread: a link, which ",
        "bzip.txt": "unread: not packed by ",
        "in.zip": "unread: damaged, or no",
    }


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (b"", "damaged"),
        (zipped({"a.txt": "A"})[:-30], "damaged"),
        (zipped({}), "no files"),
        (zipped({".DS_Store": "x"}), "no files"),
    ],
    ids=["no bytes", "cut short", "empty", "only litter"],
)
def test_an_archive_that_gives_nothing_stays_in_the_scope(data, why):
    assert why in read(data)["room.zip"]


def test_an_archive_that_unpacks_to_far_more_than_its_size_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 2**20)
    assert read(zipped({"a.txt": "a" * 2**20})) == {"room.zip/a.txt": "a" * 2**20}
    assert "1 MiB once unpacked" in read(zipped({"a.txt": "a" * 2**21}))["room.zip"]


def test_nested_archives_share_the_limits(monkeypatch):
    monkeypatch.setattr(limits, "MAX_MEMBERS", 5)
    inner = zipped(dict.fromkeys("ab", "x"))
    found = read(zipped({"1.zip": inner, "2.zip": inner}))
    assert [*found] == ["room.zip/1.zip/a", "room.zip/1.zip/b", "room.zip/2.zip"]
    assert "limit of 5 files" in found["room.zip/2.zip"]


def test_a_huge_index_is_refused_before_it_is_parsed(monkeypatch):
    monkeypatch.setattr(limits, "MAX_MEMBERS", 1)
    data = zipped(dict.fromkeys(map(str, range(50)), "x")).replace(b"PK\x01\x02", b"torn")
    assert "limit of 1 files" in read(data)["room.zip"]


def test_nesting_is_limited():
    data = zipped({"deep.txt": "x"})
    for _ in range(limits.MAX_NESTING):
        data = zipped({"in.zip": data})
    assert "which is the limit" in read(data)["room.zip" + "/in.zip" * limits.MAX_NESTING]
