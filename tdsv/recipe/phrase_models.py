"""An experiment's enrolled phrase models, in hmmlearn."""

from pathlib import Path

import numpy as np

from tdsv.audio.decode import read_audio
from tdsv.corpus.archives import Archive
from tdsv.errors import InputError, TdsvError
from tdsv.features.recording import Recording
from tdsv.hmm.hmmlearn_models import to_hmmlearn, with_end_state
from tdsv.hmm.phones import Grammar
from tdsv.lexicon import complete, normalise
from tdsv.methods import Arrays
from tdsv.system import System, Voiceprint
from tdsv.verifiers.phrase_hmm import PhraseHmm


class PhraseModel:
    """`hmm` is the model as a GMMHMM. A path through it must finish if the frames are followed by `end`."""

    def __init__(self, system: str | Path, voiceprints: str | Path, model: str, text: str | None = None) -> None:
        """`system` is a model.tdsv, and `voiceprints` its voiceprints.scp. A model of several texts needs a `text`."""
        self._system = System.load(Path(system))
        verifiers = [part.verifier for part in self._system.parts]
        usable = [(part, each) for part, each in enumerate(verifiers) if isinstance(each, PhraseHmm)]
        if len(usable) != 1:
            names = ", ".join(verifier.name for verifier in verifiers)
            raise InputError(system, f"needs one phrase-hmm verifier, but has {names}")
        self._part, self._verifier = usable[0]

        archive = Archive(Path(voiceprints))
        if model not in archive:
            raise InputError(voiceprints, f"has no model called '{model}'")
        voiceprint = Voiceprint.from_bytes(archive[model].tobytes())
        if len(voiceprint.parts) != len(verifiers) or not self._verifier.could_have_made(voiceprint.parts[self._part]):
            raise InputError(voiceprints, f"was not enrolled with {system}")
        self._model = voiceprint.parts[self._part]

        self._claim = self._claim_of(text) if text else voiceprint.claim
        if not self._claim.words:
            raise TdsvError(f"{model} was enrolled on several texts; give the `text` to join its words' models for")
        chain = self._verifier.chain(self._model, self._claim.words)
        if chain is None:
            raise TdsvError(f"{model} was not enrolled on '{text}', nor on each of its words")
        self.hmm = to_hmmlearn(*with_end_state(chain.mixtures(self._verifier.variance), chain.stay))
        self.end: np.ndarray = self.hmm.means_[-1, :1].copy()

    def frames(self, audio: str | Path | np.ndarray) -> np.ndarray:
        """What the model scores of a file, or of 8 kHz samples: the compensated speech [frames, dimensions]."""
        return self._verifier.matched(self._model, self._probe(audio)["frames"])

    def background(self, audio: str | Path | np.ndarray) -> float:
        """The log-likelihood of those frames under the speaker-independent phone models."""
        probe = self._probe(audio)
        frames = self._verifier.matched(self._model, probe["frames"])
        return float(self._verifier.background_scores(frames[None], probe["phones"])[0])

    def _claim_of(self, text: str) -> Grammar:
        lexicon = self._system.segmenter.lexicon
        words = normalise(text, lexicon)
        return Grammar.of(words, complete(lexicon, words))

    def _probe(self, audio: str | Path | np.ndarray) -> Arrays:
        samples = audio if isinstance(audio, np.ndarray) else read_audio(Path(audio))
        utterance = self._system.align(Recording.of(samples), self._claim)
        return self._verifier.prepare(utterance.takes[self._part])
