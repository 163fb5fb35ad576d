"""Finding the phrase among other sounds."""

from itertools import combinations, pairwise, product

import numpy as np
import pytest
from made_speech import LEXICON, claim, random_models
from made_voices import TEXTS, VOICES, say, segmenter

from tdsv.audio import RATE
from tdsv.audio.echo import without_echo
from tdsv.audio.events import Events
from tdsv.audio.hum import without_buzz, without_hum
from tdsv.errors import Unscorable
from tdsv.features.recording import Recording
from tdsv.hmm import spotting
from tdsv.system.search import PhraseSearch

PHRASE = TEXTS[0]


def tone(seconds, *hertz):
    return 0.1 * np.sin(2 * np.pi * np.outer(np.arange(int(seconds * RATE)) / RATE, hertz)).sum(axis=1)


def hissing(*sounds):
    samples = np.concatenate(sounds)
    return np.float32(samples + np.random.default_rng(1).normal(0, 3e-4, len(samples)))


PAUSE = np.zeros(RATE // 5)
TONES = {
    "beep": tone(0.4, 1000),
    "keys": np.concatenate([tone(0.2, 697, 1209), PAUSE, tone(0.2, 852, 1477)]),
    "pip": tone(0.06, 1400),  # too short to be steady
    "note": tone(0.6, *range(262, 2700, 262)) / 3,
}


def every_path(models, words, gains, between, onset):
    """The score and states of each way to fill the frames, for models of one state a phone."""
    frames, filler = len(between), spotting._FILLER_STAY
    for ways, gaps in product(product(*(LEXICON[word] for word in words)), product([0, 1], repeat=len(words) + 1)):
        units = [(-1, 0 * between, filler)] * gaps[0]
        for count, way in enumerate(ways, 1):
            units.append((-1, onset, spotting._ONSET_STAY))
            units += [(state, gains[state], models.stay[state]) for state in map(models.phones.index, way)]
            units += [(-1, between * (count < len(words)), filler)] * gaps[count]
        for cuts in combinations(range(1, frames), len(units) - 1):
            score, states = 0, []
            for (state, scores, stay), (first, end) in zip(units, pairwise([0, *cuts, frames]), strict=True):
                score += scores[first:end].sum() + (end - first - 1) * np.log(stay) + np.log1p(-stay)
                states += [state] * (end - first)
            yield score, states


@pytest.mark.parametrize("seed", range(8))
def test_spotting_finds_the_best_of_every_path(seed):
    rng = np.random.default_rng(seed)
    models = random_models(rng, states_per_phone=1)
    gains, (between, onset) = rng.normal(-2, 6, (5, 11)), rng.normal(0, 4, (2, 11))
    found = spotting.spotter(models, 2).spot(claim("ab either"), gains, between, onset)
    assert found.tolist() == max(every_path(models, ["ab", "either"], gains, between, onset))[1]


def tonal_share(samples):
    """Of the loud blocks."""
    events = Events.of(samples, least_purity=0.985, least_steadiness=0.97)
    return events.tones(events.background_db(events.sounding))[events.levels > events.levels.max() - 20].mean()


@pytest.mark.parametrize("name", TONES)
def test_beeps_keys_and_notes_are_tones(name):
    assert tonal_share(hissing(PAUSE, TONES[name], PAUSE)) > 0.95


@pytest.mark.parametrize("voice", VOICES)
def test_speech_is_not_a_tone(voice):
    assert tonal_share(np.concatenate([say(text, voice) for text in TEXTS])) < 0.02


def test_a_tone_that_never_stops_is_background():
    assert tonal_share(hissing(tone(1, 1000))) == 0


def test_hum_is_taken_out_and_speech_is_left():
    def heard(samples):
        return PhraseSearch(hum_db=13.5).phrase(Recording.of(samples), np.array([[0, len(samples)]])).samples

    speech = say(" ".join(TEXTS[:2]))
    hum = np.float32(tone(9, 50, 150, 2600)[: len(speech)] / 5)
    assert np.std(heard(speech + hum) - speech) < 0.3 * hum.std()
    assert np.std(heard(speech) - speech) < 0.1 * speech.std()


@pytest.mark.parametrize(("gain", "delay"), [(0.6, 1200), (0.4, 2000)])
def test_an_echo_is_cancelled(gain, delay):
    speech = say(" ".join(TEXTS[:2]))
    echo = gain * np.pad(speech, (delay, 0))[: len(speech)]
    assert abs((without_echo(np.float32(speech + echo), 0.13) - speech) @ echo) < 0.2 * echo @ echo
    assert without_echo(speech, 0.13) is speech


def kept(samples):
    """Whether the search keeps each sample."""
    mask = np.zeros(len(samples), bool)
    for first, end in segmenter().segment(Recording.of(samples), segmenter().claim(PHRASE.split())).spans:
        mask[first:end] = True
    return mask


def energy_share(samples, mask):
    return np.square(samples[mask]).sum() / np.square(samples).sum()


@pytest.mark.parametrize("voice", ["m3", "m7"])  # the models have not heard the second
@pytest.mark.parametrize("name", [*TONES, "false start", "other words"])
def test_the_same_phrase_is_found_among_other_sounds(name, voice):
    other = (TONES | {"false start": say("zero", voice, 2), "other words": say("five four", voice, 2)})[name]
    speech = say(PHRASE, voice, 1)
    before, during, after = np.split(kept(hissing(other, speech, other)), np.cumsum([len(other), len(speech)]))
    assert energy_share(speech, during) > 0.98
    assert energy_share(other, before | after) < 0.02


def test_a_key_between_two_words_is_cut_out():
    start, key, rest = say("zero"), tone(0.2, 697, 1209), say("seven nine")
    first, during, last = np.split(kept(hissing(start, key, rest)), np.cumsum([len(start), len(key)]))
    assert min(energy_share(start, first), energy_share(rest, last)) > 0.98
    assert not during.any()


@pytest.mark.parametrize("voices", [("m3", "m3"), ("m1", "f2"), ("f2", "m1")])
def test_one_of_two_tries_is_kept_whole(voices):
    tries = say(PHRASE, voices[0], 1), say(PHRASE, voices[1], 2)
    masks = np.split(kept(np.concatenate(tries)), [len(tries[0])])
    assert sorted(map(energy_share, tries, masks)) == pytest.approx([0, 1], abs=0.02)


@pytest.mark.parametrize("order", [1, -1])
def test_a_faint_echo_loses_to_the_phrase(order):
    masks = np.split(kept(hissing(*[say(PHRASE), say(PHRASE) / 10][::order])), 2)[::order]
    assert [energy_share(say(PHRASE), mask) for mask in masks] == pytest.approx([1, 0], abs=0.02)


@pytest.mark.parametrize(("samples", "code"), [(np.zeros(RATE), "no_speech"), (tone(0.1, 1000), "too_short")])
def test_the_search_refuses_what_cannot_hold_a_phrase(samples, code):
    with pytest.raises(Unscorable) as raised:
        kept(np.float32(samples))
    assert raised.value.code == code


@pytest.mark.parametrize(("mains_hz", "drift_hz", "gain"), [(50, 0, 2), (60, 0.02, 1.5)])
def test_a_buzz_is_taken_off_far_better_than_its_lines_can_be_levelled(mains_hz, drift_hz, gain):
    speech = np.concatenate([say(word) for word in ("zero", "seven", "nine")])
    seconds, harmonics = np.arange(len(speech)) / 8000, np.arange(1, 60, 2)
    phase = 2 * np.pi * (mains_hz + drift_hz * seconds / 2) * seconds
    buzz = harmonics**-0.5 @ np.sin(np.outer(harmonics, phase) + harmonics[:, None] ** 2)
    heard = np.float32(speech + buzz * 0.25 * speech.std() / buzz.std())
    levelled, tracked = (np.std(remove(heard, 13.5) - speech) for remove in (without_hum, without_buzz))
    assert tracked < levelled / gain
    assert without_buzz(speech, 13.5) is speech
