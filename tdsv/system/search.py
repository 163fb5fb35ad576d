"""Finding the claimed phrase inside a recording, whatever comes before, between or after its words."""

import numpy as np

from tdsv.audio import RATE
from tdsv.audio.echo import without_echo
from tdsv.audio.events import Events, runs, widened
from tdsv.audio.hum import without_buzz, without_hum
from tdsv.audio.levels import BLOCK, noise_and_speech_db
from tdsv.errors import Unscorable
from tdsv.features import FrontEnd
from tdsv.features.recording import Recording
from tdsv.hmm.kernels import IMPOSSIBLE
from tdsv.hmm.phones import Grammar, PhoneModels
from tdsv.hmm.spotting import spotter
from tdsv.methods import Method, setting

_LEAST_BLOCKS = 10
_WORD_BLOCKS = 20


class Search(Method):
    def spans(self, samples: np.ndarray, front_end: FrontEnd, models: PhoneModels, claim: Grammar) -> np.ndarray:
        """[n, 2]: the first sample, and the one after the last, of each stretch that holds the phrase."""
        raise NotImplementedError

    def phrase(self, recording: Recording, spans: np.ndarray) -> Recording:
        """What is scored of the recording."""
        return recording.cut(spans)


class PhraseSearch(Search, name="phrase-search"):
    """One occurrence is chosen, by speaker-independent models alone. Penalties are log-likelihoods a frame."""

    least_purity: float = setting("least_purity", default=0.985)  # of a tone
    least_steadiness: float = setting("least_steadiness", default=0.97)  # of a note
    # What it costs, for each observed dimension, to leave a loud frame out of the words. A low cost places the words
    # best, and a high one finds their ends. The first pass sees only slopes; the last stays within `reach_ms`.
    first_penalty: float = setting("first_penalty", default=0.06)
    second_penalty: float = setting("second_penalty", default=0.13)
    last_penalty: float = setting("last_penalty", default=0.21)
    reach_ms: int = setting("reach_ms", default=160)
    gap_penalty: float = setting("gap_penalty", default=1.5)  # more between words, so that two tries are not mixed
    worst_frame: float = setting("worst_frame", default=8.0)  # so that a click cannot break a word
    faint_penalty: float = setting("faint_penalty", default=1.25)  # a word and decibel, so that an echo loses
    slack_ms: int = setting("slack_ms", default=60)  # kept beside each word, unless it is a tone
    margin_ms: int = setting("margin_ms", default=200)  # kept beside each word if it is quiet, to show the noise
    quiet_db: float = setting("quiet_db", default=15.0)  # under the speech
    hum_db: float = setting("hum_db", default=13.5)  # a spectral line this far above its neighbours is taken out
    echo_gain: float = setting("echo_gain", default=0.13)  # and so is an echo this strong

    def events(self, samples: np.ndarray) -> Events:
        return Events.of(samples, self.least_purity, self.least_steadiness)

    def spans(self, samples: np.ndarray, front_end: FrontEnd, models: PhoneModels, claim: Grammar) -> np.ndarray:
        if len(samples) < _LEAST_BLOCKS * BLOCK:
            raise Unscorable(f"too short: {len(samples) / RATE:.2f} s", code="too_short")
        events = self.events(samples)
        if not events.sounding.any():
            raise Unscorable("digital silence", code="no_speech")
        kept = self._kept(events, self._words(samples, events, front_end, models, claim))
        if kept.sum() < _LEAST_BLOCKS:
            raise Unscorable("no speech, only tones or silence", code="no_speech")
        return runs(kept) * BLOCK

    def phrase(self, recording: Recording, spans: np.ndarray) -> Recording:
        def samples() -> np.ndarray:
            first, end = spans[0, 0], spans[-1, 1]
            cut = Recording.of(without_buzz(recording.samples[first:end], self.hum_db)).cut(spans - first)
            return without_echo(without_hum(cut.samples, self.hum_db), self.echo_gain)

        return Recording(samples)

    def _words(
        self, samples: np.ndarray, events: Events, front_end: FrontEnd, models: PhoneModels, claim: Grammar
    ) -> np.ndarray:
        """[blocks]: where the words are. Other sounds spoil any mean, so the channel is found from the words alone."""
        background = events.background_db(events.sounding)
        tones = events.tones(background)
        levels = np.where(tones, np.minimum(events.levels, background), events.levels)
        observations = front_end.observe(front_end.compute(_turned_down(samples, levels - events.levels)))
        loudness = _loudness(levels, background)

        # At one frame a block, a word that fits badly cannot be squeezed into a corner. Quick speech needs them all.
        states = sum(min(map(len, ways)) for ways in claim.pronunciations) * models.states_per_phone
        stride = max(BLOCK // front_end.step, 1) if np.count_nonzero(loudness) >= states else 1
        block = np.minimum(np.arange(0, len(observations), stride) * front_end.step // BLOCK, len(levels) - 1)
        observations, loudness = observations[::stride], loudness[block]
        onset = -self.faint_penalty * _faintness_db(levels)[block]
        dimensions = observations.shape[1]
        phones = spotter(models, front_end.statics or dimensions)

        def best_states(scores: np.ndarray, penalty: float, allowed: np.ndarray) -> np.ndarray:
            filler = phones.filler_scores(scores, penalty * dimensions * loudness)
            filler[~allowed[block]] = -IMPOSSIBLE
            gains = np.maximum(scores - filler, -self.worst_frame)
            return phones.spot(claim, gains, -self.gap_penalty * loudness, onset)

        def blocks_of(states: np.ndarray) -> np.ndarray:
            return np.bincount(block[states >= 0], minlength=len(levels)) > 0

        allowed, slopes = events.sounding & ~tones, phones.slope_scores(observations)
        first_scores = slopes if front_end.statics else phones.static_scores(observations)
        found = best_states(first_scores, self.first_penalty, allowed)
        found = best_states(slopes + phones.static_scores(observations, found), self.second_penalty, allowed)
        allowed &= widened(blocks_of(found), self.reach_ms // 20)
        return blocks_of(best_states(slopes + phones.static_scores(observations, found), self.last_penalty, allowed))

    def _kept(self, events: Events, words: np.ndarray) -> np.ndarray:
        """[blocks]: the words, and the background beside them."""
        near = widened(words, self.margin_ms // 20) & events.sounding
        if not near.any():
            return near
        background = events.background_db(near)
        tones = events.tones(background)
        if not (words & ~tones).any():
            return words & ~tones
        speech = noise_and_speech_db(events.levels[words & ~tones])[1]
        quiet = events.levels < max(speech - self.quiet_db, background + 8)
        slack = widened(words, self.slack_ms // 20) & events.sounding
        return (words | slack | (near & quiet)) & ~tones


def _turned_down(samples: np.ndarray, gains_db: np.ndarray) -> np.ndarray:
    gains = 10 ** (gains_db.astype(np.float32) / 20)
    return (samples[: len(gains) * BLOCK].reshape(-1, BLOCK) * gains[:, None]).ravel()


def _loudness(levels: np.ndarray, background_db: float) -> np.ndarray:
    """0 for background, which is left out of words at no cost lest a fricative spread through it; 1 for speech."""
    rise = min(max(noise_and_speech_db(levels)[1] - background_db, 6), 30)
    return (3 * (levels - background_db) / rise - 0.3).clip(0, 1).astype(np.float32)


def _faintness_db(levels: np.ndarray) -> np.ndarray:
    """How far under the loudest sound a word would be that began at each block."""
    ahead = np.lib.stride_tricks.sliding_window_view(np.append(levels, [-np.inf] * _WORD_BLOCKS), _WORD_BLOCKS)
    return np.minimum(levels.max() - ahead[: len(levels)].max(axis=1), 40)
