"""The compound files of Office 97 to 2003, which hold named streams of bytes."""

import io
from struct import pack

from olefile import OleFileIO

SIGNATURE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"

_SECTOR = 4096
_FREE, _END, _FAT = 0xFFFFFFFF, 0xFFFFFFFE, 0xFFFFFFFD


def read_streams(data: bytes) -> dict[str, bytes]:
    """The streams at the top of a compound file, by their names in lower case."""
    with OleFileIO(io.BytesIO(data)) as file:
        names = (path[0] for path in file.listdir() if len(path) == 1)
        return {name.lower(): file.openstream(name).read() for name in names}


def write_streams(streams: dict[str, bytes]) -> bytes:
    """A compound file of version 4 ([MS-CFB]). Each stream is padded to whole sectors."""
    names = sorted(streams, key=lambda name: (len(name), name.upper()))
    chain, entries, body = [_END], [_entry("Root Entry", 5, _FREE, 1, _END, 0)], []
    for number, name in enumerate(names, 1):
        count, start = len(streams[name]) // _SECTOR + 1, len(chain)
        following = number + 1 if number < len(names) else _FREE
        entries.append(_entry(name, 2, following, _FREE, start, count * _SECTOR))
        body.append(streams[name].ljust(count * _SECTOR, b"\0"))
        chain += [*range(start + 1, start + count), _END]
    tables = range(len(chain), len(chain) + len(chain) // (_SECTOR // 4 - 1) + 1)
    chain += [_FAT] * len(tables)
    header = pack(
        f"<8s16x5H6x9I{len(tables)}I",
        *(SIGNATURE, 0x3E, 4, 0xFFFE, 12, 6),
        *(1, len(tables), 0, 0, _SECTOR, _END, 0, _END, 0, *tables),
    )
    return b"".join(
        [
            header.ljust(512, b"\xff").ljust(_SECTOR, b"\0"),
            b"".join(entries) + _entry("", 0, _FREE, _FREE, 0, 0) * (32 - len(entries)),
            *body,
            pack(f"<{len(chain)}I", *chain).ljust(len(tables) * _SECTOR, b"\xff"),
        ]
    )


def _entry(name: str, kind: int, right: int, child: int, start: int, size: int) -> bytes:
    spelled = name.encode("utf-16-le")
    length = len(spelled) + 2 if name else 0
    return pack("<64sHBB3I36xIQ", spelled, length, kind, 1, _FREE, right, child, start, size)
