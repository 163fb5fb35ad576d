"""The sounds that are compared: the states of words that enough training speakers said, or else of phones."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from tdsv.compensation import Take
from tdsv.hmm.graphs import SILENCE_WORD
from tdsv.hmm.phones import Decoder
from tdsv.methods import Arrays, from_strings, to_strings


class Inventory:
    """Sounds are numbered: first the phone models' states, then each word's."""

    def __init__(self, arrays: Arrays) -> None:
        firsts = arrays["first_sounds"].tolist()
        self._first_sound, self.size = dict(zip(to_strings(arrays["pronunciations"]), firsts, strict=False)), firsts[-1]

    @staticmethod
    def choose(takes: Sequence[tuple[str, Take]], most: int) -> Arrays:
        """From takes and who said them. Long, common words come first, until they have `most` sounds between them."""
        models = takes[0][1].alignment.decoder.models
        grammars = {(person, take.alignment.decoder.grammar) for person, take in takes}
        said = sorted({(person, " ".join(ways[0])) for person, grammar in grammars for ways in grammar.pronunciations})
        enough = min(max(len({person for person, _ in takes}) / 2, 2), 20)
        ways, firsts = [], [len(models.stay)]
        for way, people in sorted(
            Counter(way for _, way in said).items(), key=lambda entry: -entry[1] * len(entry[0].split())
        ):
            end = firsts[-1] + len(way.split()) * models.states_per_phone
            if people >= enough and end - firsts[0] <= most:
                ways.append(way)
                firsts.append(end)
        return {"pronunciations": from_strings(ways), "first_sounds": np.array(firsts)}

    def sounds(self, decoder: Decoder) -> np.ndarray:
        """The sound of each of the graph's nodes; -1 for silence."""
        graph, words = decoder.graph, decoder.grammar.pronunciations
        firsts = np.array([self._first_sound.get(" ".join(ways[0]), -1) for ways in words])[graph.word]
        return np.where(graph.word == SILENCE_WORD, -1, np.where(firsts < 0, graph.state, firsts + decoder.slots))
