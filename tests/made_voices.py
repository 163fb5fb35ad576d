"""Digits in espeak-ng's voices, and phone models trained on them, so that no test leans on the bundled model."""

from functools import cache

import numpy as np

from tdsv.audio.espeak import speak
from tdsv.features.filterbank import Cepstra
from tdsv.hmm.phones import Grammar, PhoneModels
from tdsv.hmm.training import Schedule, accumulate, next_models
from tdsv.lexicon import english
from tdsv.system.search import PhraseSearch
from tdsv.system.segmenter import Segmenter

VOICES = ("m1", "m2", "m3", "m4", "f1", "f2")
TEXTS = ("zero seven nine", "nine four zero", "seven five four", "five nine seven")
LEXICON = {word: english(word) for text in TEXTS for word in text.split()}


@cache
def say(text, voice="m3", take=0):
    """With a fifth of a second of faint noise on each side. Takes differ in pace and pitch."""
    speech = 0.4 * speak(text, voice, 140 + 12 * take, 45 + 4 * take)
    return np.float32(speech + np.random.default_rng(take).normal(0, 3e-4, len(speech)))


@cache
def segmenter():
    front_end, schedule = Cepstra(band_floor_db=-30), Schedule(gaussians=1)
    phones = sorted({phone for ways in LEXICON.values() for way in ways for phone in way})
    models = PhoneModels.flat(phones, 3, 3 * front_end.cepstra)
    spoken = [
        (front_end.observe(front_end.extract(say(text, voice))), Grammar.of(text.split(), LEXICON))
        for text in TEXTS
        for voice in VOICES
    ]
    for index in range(len(schedule.sizes())):
        labelled = []
        for frames, claim in spoken:
            decoder = models.decoder(claim)
            labelled.append((frames, (decoder.align(frames) if index else decoder.align_evenly(len(frames))).states))
        models = next_models(models, accumulate(models.mixtures, labelled), schedule, index)
    # These models fit a voice's own false start so well that the usual gap penalty would join it to the rest.
    return Segmenter(front_end, models, LEXICON, search=PhraseSearch(gap_penalty=6))
