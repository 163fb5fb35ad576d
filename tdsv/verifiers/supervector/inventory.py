"""The sounds that are compared: the states of words that enough training speakers said, or else of phones."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from tdsv.compensation import Take
from tdsv.hmm.graphs import SILENCE_WORD
from tdsv.hmm.phones import Decoder
from tdsv.methods import Arrays, from_strings, to_strings
from tdsv.verifiers.base import enough_speakers


class Inventory:
    """Sounds are numbered: first the phone models' states, then each word's."""

    def __init__(self, arrays: Arrays) -> None:
        firsts = arrays["first_sounds"].tolist()
        self._first_sound, self.size = dict(zip(to_strings(arrays["pronunciations"]), firsts, strict=False)), firsts[-1]

    @staticmethod
    def choose(takes: Sequence[tuple[str, Take]], most: int) -> Arrays:
        """From takes and who said them. Long, common words come first, until they have `most` sounds between them."""
        models = takes[0][1].alignment.decoder.models
        said: set[tuple[str, str]] = set()
        for speaker, take in takes:
            said.update((speaker, " ".join(ways[0])) for ways in take.alignment.decoder.grammar.pronunciations)
        speakers_of = Counter(way for _, way in sorted(said))
        enough = enough_speakers(len({speaker for speaker, _ in takes}))
        chosen, firsts = [], [len(models.stay)]
        for way in sorted(speakers_of, key=lambda way: -speakers_of[way] * len(way.split())):
            end = firsts[-1] + len(way.split()) * models.states_per_phone
            if speakers_of[way] >= enough and end - firsts[0] <= most:
                chosen.append(way)
                firsts.append(end)
        return {"pronunciations": from_strings(chosen), "first_sounds": np.array(firsts)}

    def sounds(self, decoder: Decoder) -> np.ndarray:
        """The sound of each of the graph's nodes; -1 for silence."""
        graph, words = decoder.graph, decoder.grammar.pronunciations
        firsts = np.array([self._first_sound.get(" ".join(ways[0]), -1) for ways in words])[graph.word]
        return np.where(graph.word == SILENCE_WORD, -1, np.where(firsts < 0, graph.state, firsts + decoder.slots))

    def by_word(self, decoder: Decoder) -> np.ndarray:
        """[words, sounds]: 1 where a word may hold a sound, over the claim's sounds in rising order."""
        sounds, words = self.sounds(decoder), decoder.graph.word
        spoken = sounds >= 0
        held = np.zeros((len(decoder.grammar.words), self.size), np.float32)
        held[words[spoken], sounds[spoken]] = 1
        return held[:, held.any(axis=0)]
