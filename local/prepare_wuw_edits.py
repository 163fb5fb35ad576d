"""The target trials of `wuw`, and each again with one word of the test replaced or dropped, or two swapped."""

from collections.abc import Iterator
from itertools import combinations

from wuw_calls import KEYWORDS, PHRASES, read_calls

from tdsv.corpus.api import Corpus, Pairing, Request


def edits(words: list[str], turn: int) -> Iterator[tuple[str, list[str]]]:
    others = [word for word in KEYWORDS if word not in words]
    for place in range(len(words)):
        before, after = words[:place], words[place + 1 :]
        yield f"replace-{place + 1}", [*before, others[(turn + place) % len(others)], *after]
        yield f"drop-{place + 1}", before + after
    for first, second in combinations(range(len(words)), 2):
        swapped = list(words)
        swapped[first], swapped[second] = words[second], words[first]
        yield f"swap-{first + 1}-{second + 1}", swapped


def prepare(request: Request) -> Corpus:
    corpus, calls = read_calls(request)
    corpus.notes.append("There are no impostors: every nontarget is the right speaker with the phrase edited once.")
    enrolled = {model: enrolment[0] for model, enrolment in corpus.enrolments().items()}
    corpus.trials = []
    for turn, call in enumerate(calls):
        for phrase, words in PHRASES.items():
            models = [
                model
                for model, take in enrolled.items()
                if take.speaker == call.speaker and take.call != call.number and take.text.split() == words
            ]
            for condition, said in [("-", words), *edits(words, turn)]:
                name = f"{phrase}-iso" if said == words else f"{phrase}-{condition}"
                if models and (test := call.join(name, said, "iso")):
                    corpus.test.append(test)
                    corpus.trials += [Pairing(model, test.id, condition=condition) for model in models]
    return corpus
