"""Faults that several readers of audio find. Each gives the cause alone, and the caller names the source."""

from tdsv.errors import Unscorable


def too_long(max_seconds: float) -> Unscorable:
    return Unscorable(f"is longer than the limit of {max_seconds:g} s; cut it to the phrase")


def truncated() -> Unscorable:
    return Unscorable("is truncated: it holds less audio than its header declares; copy or record it again")
