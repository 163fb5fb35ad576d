"""Compensating each phrase of a call in the light of those before it."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Generic, TypeVar

from tdsv.compensation.base import Compensation, Take
from tdsv.errors import Unscorable

Key = TypeVar("Key", bound=Hashable)


class Calls(Generic[Key]):
    """`calls` lists each call's phrases in the order of time. Any other phrase is a call of its own."""

    def __init__(self, method: Compensation, calls: Iterable[Sequence[Key]], load: Callable[[Key], Take]) -> None:
        self._method, self._load = method, load
        followed = calls if method.follows_calls else ()
        self._places = {key: (call, place) for call in followed for place, key in enumerate(call)}
        self._awaited: dict[Key, Compensation] = {}  # each call in progress, by its next phrase

    def compensated(self, key: Key) -> Take:
        """The same whatever was asked before, and quickest if each call's phrases are asked for in turn."""
        call, place = self._places.get(key, ([key], 0))
        method = self._awaited.pop(key, None)
        if method is None:
            method = self._method.for_call()
            for earlier in call[:place]:
                with suppress(Unscorable):
                    method.checked(self._load(earlier))
        if place + 1 < len(call):
            self._awaited[call[place + 1]] = method
        return method.checked(self._load(key))
