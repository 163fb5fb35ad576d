"""Utterance ids that satisfy Kaldi, which needs utterances and speakers to sort in the same order."""

from collections import Counter
from collections.abc import Callable
from itertools import pairwise

from tdsv.corpus.datadir import Utterance
from tdsv.errors import TdsvError

Names = dict[str, dict[str, str]]  # part, then the corpus's id, to the id in the data directory

_SCHEMES: tuple[Callable[[str, str], str], ...] = (
    lambda speaker, name: name,
    lambda speaker, name: name if name.startswith(f"{speaker}-") else f"{speaker}-{name}",
    lambda speaker, name: f"{speaker}!{name}",  # no printable character sorts before this one
)


def kaldi_names(parts: dict[str, list[Utterance]]) -> Names:
    """The corpus's own ids if they will do, else ids that start with the speaker. One id is one utterance."""
    for part, utterances in parts.items():
        if repeated := [name for name, count in Counter(each.id for each in utterances).items() if count > 1]:
            raise TdsvError(f"{part} has two utterances called '{repeated[0]}'")
        for each in utterances:
            for label in (each.id, each.speaker, each.call, each.channel):
                if label is not None and label.split() != [label]:
                    raise TdsvError(f"{label!r}, of utterance '{each.id}' in {part}, must be one word with no spaces")
    distinct = {each for utterances in parts.values() for each in utterances}
    uses = Counter(each.id for each in distinct)
    for scheme in _SCHEMES:
        names = {
            part: {u.id: scheme(u.speaker, u.id if uses[u.id] == 1 else f"{u.id}-{part}") for u in utterances}
            for part, utterances in parts.items()
        }
        named = {(names[part][each.id], each) for part, utterances in parts.items() for each in utterances}
        speakers = sorted((name, each.speaker) for name, each in named)
        if all(a != b and first <= second for (a, first), (b, second) in pairwise(speakers)):
            return names
    raise TdsvError("the utterances cannot be given ids that sort as their speakers do; take '!' out of speaker ids")
