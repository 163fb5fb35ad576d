"""Checksums for a plain store, and authenticated encryption for one with a key."""

import hashlib
import os
import zlib
from dataclasses import dataclass, field
from functools import lru_cache

from tdsv.errors import InputError, TdsvError
from tdsv.extras import require

_SHORTEST_KEY = 16
_SALT, _NONCE, _CHECKSUM = 16, 12, 4  # bytes


class Seal:
    """Binds content to its context, which says where it belongs. This one notices only accidents."""

    salt: bytes | None = None
    key_check = b""
    _digest_key = b""

    def close(self, content: bytes, context: bytes) -> bytes:
        return content + zlib.crc32(content, zlib.crc32(context)).to_bytes(_CHECKSUM)

    def open(self, sealed: bytes, context: bytes) -> bytes | None:
        """None if the content or the context has changed."""
        content = sealed[:-_CHECKSUM]
        return content if self.close(content, context) == sealed else None

    def digest(self, text: str) -> bytes:
        return hashlib.blake2b(text.encode(), key=self._digest_key, digest_size=16).digest()


class _KeyedSeal(Seal):
    """AES-256-GCM. The key is always stretched, as it may be a pass-phrase."""

    def __init__(self, secret: str, salt: bytes) -> None:
        require("encryption")
        from cryptography.exceptions import InvalidTag
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        keys = hashlib.scrypt(os.fsencode(secret), salt=salt, n=2**15, r=8, p=1, maxmem=2**26, dklen=80)
        self._cipher, self._forgery = AESGCM(keys[:32]), InvalidTag
        self.salt, self._digest_key, self.key_check = salt, keys[32:64], keys[64:]

    def close(self, content: bytes, context: bytes) -> bytes:
        nonce = os.urandom(_NONCE)
        return nonce + self._cipher.encrypt(nonce, content, context)

    def open(self, sealed: bytes, context: bytes) -> bytes | None:
        try:
            return self._cipher.decrypt(sealed[:_NONCE], sealed[_NONCE:], context)
        except (self._forgery, ValueError):
            return None


_keyed_seal = lru_cache(maxsize=16)(_KeyedSeal)


@dataclass(frozen=True)
class Key:
    """The key that was given for a store, or the lack of one."""

    source: str  # such as $TDSV_STORE_KEY, for messages
    secret: str | None = field(default=None, repr=False)
    allows_plain: bool = False

    @classmethod
    def of(cls, source: str, secret: str | None) -> "Key":
        if secret is None:
            return cls(source)
        if not isinstance(secret, str) or len(secret.strip()) < _SHORTEST_KEY:
            cause = f"{source} needs at least {_SHORTEST_KEY} characters; make a key with: openssl rand -base64 32"
            raise TdsvError(cause, code="bad_key")
        return cls(source, secret.strip())

    @classmethod
    def from_environment(cls, variable: str) -> "Key":
        return cls.of(f"${variable}", os.environ.get(variable))

    def new_seal(self) -> Seal:
        return _keyed_seal(self.secret, os.urandom(_SALT)) if self.secret else Seal()

    def seal_of(self, store: str, salt: bytes | None, key_check: bytes) -> Seal:
        if salt is None:
            if self.secret and not self.allows_plain:
                cause = f"is not encrypted, yet {self.source} is set; run `tdsv encrypt` on it, or unset that"
                raise InputError(store, cause, code="not_encrypted")
            return Seal()
        if not self.secret:
            raise InputError(store, f"is encrypted; set {self.source} to its key", code="missing_key")
        seal = _keyed_seal(self.secret, salt)
        if seal.key_check != key_check:
            raise InputError(store, f"is encrypted with another key than {self.source}", code="wrong_key")
        return seal
