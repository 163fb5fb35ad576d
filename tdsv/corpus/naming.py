"""Utterance ids that satisfy Kaldi, which needs utterances and speakers to sort in the same order."""

from collections import Counter
from collections.abc import Callable
from itertools import product

from tdsv.corpus.datadir import Utterance
from tdsv.errors import TdsvError

Names = dict[str, dict[str, str]]  # part, then the corpus's id, to the id in the data directory

_SCHEMES: tuple[Callable[[str, str], str], ...] = (
    lambda speaker, name: name,
    lambda speaker, name: name if name.startswith(f"{speaker}-") else f"{speaker}-{name}",
    lambda speaker, name: f"{speaker}!{name}",  # no printable character sorts before this one
)


def kaldi_names(parts: dict[str, list[Utterance]]) -> Names:
    """A part's own ids if Kaldi accepts them, else ids that start with the speaker. One id is one utterance."""
    for part, utterances in parts.items():
        _check_labels(part, utterances)
    distinct = {each for utterances in parts.values() for each in utterances}
    uses = Counter(each.id for each in distinct)
    names: Names = {}
    taken: dict[str, Utterance] = {}
    for scheme, (part, utterances) in product(_SCHEMES, parts.items()):
        if part in names:
            continue
        named = {}
        for each in utterances:
            unique = each.id if uses[each.id] == 1 else f"{each.id}-{part}"
            named[scheme(each.speaker, unique)] = each
        is_unique = len(named) == len(utterances) and all(taken.get(name, each) == each for name, each in named.items())
        speakers = [named[name].speaker for name in sorted(named)]
        if is_unique and speakers == sorted(speakers):
            names[part] = {each.id: name for name, each in named.items()}
            taken |= named
    if len(names) < len(parts):
        raise TdsvError(
            "the utterances cannot be given ids that sort as their speakers do; take '!' out of speaker ids"
        )
    return names


def _check_labels(part: str, utterances: list[Utterance]) -> None:
    for name, count in Counter(each.id for each in utterances).items():
        if count > 1:
            raise TdsvError(f"{part} has two utterances called '{name}'")
    for each in utterances:
        for label in (each.id, each.speaker, each.call, each.channel):
            if label is not None and label.split() != [label]:
                raise TdsvError(f"{label!r}, of utterance '{each.id}' in {part}, must be one word with no spaces")
