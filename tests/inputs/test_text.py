import codecs
import pickle
from pathlib import Path

import pytest

from signoff.core.errors import UsageError
from signoff.inputs import limits
from signoff.inputs.text import read_text

TEXT = "Rent\nCafé: 5 €\n"


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path("lease.txt")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_text_is_the_same_however_it_was_saved(file, codec, newline):
    file.write_text(TEXT, encoding=codec, newline=newline)
    assert read_text(file) == TEXT


def test_a_byte_order_mark_overrules_the_named_encoding(file):
    file.write_bytes(codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"))
    assert read_text(file, "windows-1252") == TEXT


def test_a_legacy_encoding_is_never_guessed(file):
    file.write_text(TEXT, encoding="cp1252", newline="\r")
    with pytest.raises(UsageError, match=r"^lease\.txt: line 2: .*--encoding windows-1252"):
        read_text(file)
    assert read_text(file, "windows-1252") == TEXT


def test_utf_16_without_a_mark_asks_for_its_name(file):
    file.write_text(TEXT, encoding="utf-16-le")
    with pytest.raises(UsageError, match="--encoding utf-16le"):
        read_text(file)
    assert read_text(file, "utf-16le") == TEXT


@pytest.mark.parametrize(
    ("data", "encoding", "message"),
    [
        ("a\r\nb\r\nc".encode("utf-16")[:-1], None, "line 3: not valid UTF-16"),
        (b"a\n\x81", "windows-1252", "line 2: not valid windows-1252"),
        (b"a", "latin-1", "Unknown encoding 'latin-1'. Did you mean 'latin1'"),
    ],
)
def test_a_wrong_encoding_is_named(file, data, encoding, message):
    file.write_bytes(data)
    with pytest.raises(UsageError, match=message):
        read_text(file, encoding)


def test_a_missing_file_suggests_its_neighbour(file):
    file.touch()
    with pytest.raises(UsageError, match=r"no such file or folder\. Did you mean 'lease\.txt'"):
        read_text(Path("leese.txt"))


def test_a_folder_is_refused(file):
    file.mkdir()
    with pytest.raises(UsageError, match="a folder, not a file"):
        read_text(file)


def test_a_file_over_the_limit_is_refused(file):
    with file.open("wb") as sparse:
        sparse.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(UsageError, match="over the limit of 512 MiB"):
        read_text(file)


def test_the_error_can_cross_to_another_process(file):
    with pytest.raises(UsageError) as caught:
        read_text(file)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
