"""A list of fingerprints as one blob: each after its length in four bytes, then perhaps zeros."""

from collections.abc import Sequence

_ROOM = 16_384  # for about ten calls


def pack(fingerprints: Sequence[bytes]) -> bytes:
    return b"".join(len(each).to_bytes(4, "little") + each for each in fingerprints)


def pack_over(old: bytes, fingerprints: Sequence[bytes]) -> bytes:
    """Padded to the size of `old` if they fit, and else with room for more, since the store overwrites faster."""
    blob = pack(fingerprints)
    return blob.ljust(len(old) if len(blob) <= len(old) else len(blob) + _ROOM, b"\0")


def unpack(blob: bytes) -> list[bytes]:
    fingerprints, start = [], 0
    while length := int.from_bytes(blob[start : start + 4], "little"):
        fingerprints.append(blob[start + 4 : start + 4 + length])
        start += 4 + length
    return fingerprints
