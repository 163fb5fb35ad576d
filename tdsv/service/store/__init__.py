"""Speakers, their voiceprints and the models that made them, in SQLite or PostgreSQL. All the SQL is here."""

from tdsv.service.store.sealing import Key
from tdsv.service.store.store import Location, Store, unless_unavailable
from tdsv.service.store.transaction import KINDS, Kind, Transaction, digest_of

__all__ = ["KINDS", "Key", "Kind", "Location", "Store", "Transaction", "digest_of", "unless_unavailable"]
