"""The checks of the words, and of the voice in each word."""

from dataclasses import replace

import numpy as np
import pytest
from made_speech import Speaker, claim, random_models

from tdsv.checks.phrase import PhraseCheck
from tdsv.checks.word_voices import WordVoices
from tdsv.compensation import Take
from tdsv.scoring.comparison import Comparison
from tdsv.verifiers.supervector import Supervector

TEXT, FIRST = "ab cd dab", np.zeros(1, int)
WORD_VOICES = WordVoices(bar_slope=4, free_share=0.1, highest_bar=2.2, word_relief=0.5, usual_gap=2.5, prior=2)


@pytest.fixture
def crowd(rng):
    models = random_models(rng, size=6)
    return [Speaker(rng, models, f"s{number}") for number in range(26)]


@pytest.fixture
def training(crowd):
    examples = [example for speaker in crowd[6:] for example in speaker.examples(TEXT, 3)]
    return [replace(example, call=example.recording) for example in examples]


@pytest.fixture
def phrase_check(training):
    check = PhraseCheck()
    check.fit_takes(training)
    return check


def claimed(speakers, text):
    """`text`, with one of the speakers to each word, passed off as TEXT."""
    features = np.concatenate([each.say(word).features for each, word in zip(speakers, text.split(), strict=False)])
    return Take(features, speakers[0].models.decoder(claim(TEXT)).align(features))


def test_one_wrong_word_among_right_ones_is_rejected(crowd, phrase_check):
    texts, enrolled, alone = [TEXT, "cd cd dab", "ab ab dab", "ab cd cd", "ab dab", "cd ab dab"], [], []
    for speaker in crowd[:6]:
        takes = [phrase_check.prepare_take(claimed([speaker] * 3, text)) for text in [TEXT] * 3 + texts]
        panel = phrase_check.panel([phrase_check.enrol(takes[:3])])
        enrolled.append([phrase_check.score(panel, FIRST, probe, [])[0] for probe in takes[3:]])
        alone.append([phrase_check.score_alone(probe) for probe in takes[3:]])
    is_right = np.array(texts) == TEXT
    assert ((np.array(enrolled) > 0) == is_right).all()
    assert ((np.array(alone) > 0) == is_right).mean() > 0.9


def test_words_that_were_not_enrolled_are_judged_by_the_phone_models_alone(crowd, phrase_check):
    *enrolled, probe = (phrase_check.prepare_take(crowd[0].say(text)) for text in ("ab cd", "dab cd ab", TEXT))
    panel = phrase_check.panel([phrase_check.enrol([each]) for each in enrolled])
    odds = phrase_check.score(panel, np.arange(2), probe, [])
    assert (odds == phrase_check.score_alone(probe)).tolist() == [True, False]


def voice_odds(word_scores, shares):
    return WORD_VOICES.score(None, FIRST, {}, [Comparison(np.zeros(1), np.array([word_scores]), np.array(shares))])[0]


@pytest.mark.parametrize(
    ("word_scores", "shares", "shortfall"),
    [
        ([8.0, 0.5, 8.0], [0.5, 0.3, 0.2], 0.3),  # one word, against a bar of 4 × (0.3 − 0.1)
        ([1.5, 9.0, 1.5], [0.4, 0.3, 0.3], 0.7),  # two words, against the highest bar
        ([1.0, 1.0, 1.0, 9.0], [0.25] * 4, 0.7),  # which a fourth word lowers
    ],
)
def test_the_worse_words_must_reach_their_bar(word_scores, shares, shortfall):
    assert voice_odds(word_scores, shares) == pytest.approx(2 - shortfall)


def test_word_voices_leaves_an_even_voice_to_the_verifier():
    assert voice_odds([5.0, 6.0, 5.5], [0.5, 0.3, 0.2]) > 2
    assert voice_odds([-2.0, 0.0, -1.0], [0.5, 0.3, 0.2]) > 2
    assert voice_odds([5.0], [1.0]) == np.inf
    assert WORD_VOICES.score(None, FIRST, {}, [Comparison(np.zeros(1))]) == [np.inf]


@pytest.mark.parametrize("place", range(3))
def test_the_supervector_scores_a_word_in_another_voice_lowest(crowd, training, place):
    verifier = Supervector(context=2, trajectories=2, channels=3)
    verifier.fit(training)
    for owner, impostor in zip(crowd[:3], crowd[3:], strict=False):
        panel = verifier.panel([verifier.enrol([verifier.prepare(claimed([owner] * 3, TEXT)) for _ in range(3)])])
        voices = [owner] * 3, [impostor if word == place else owner for word in range(3)]
        whole, spliced = (verifier.compare(panel, FIRST, verifier.prepare(claimed(each, TEXT))) for each in voices)
        assert spliced.word_scores.argmin() == place
        assert WORD_VOICES.score(None, FIRST, {}, [spliced]) < WORD_VOICES.score(None, FIRST, {}, [whole])
