"""The check of the words against the speaker's own templates."""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest
from made_speech import Speaker, claim, random_models

from tdsv.checks.template_search import match_words
from tdsv.checks.templates import TemplateCheck
from tdsv.compensation import Take

TEXT, FIRST = "ab cd dab", np.zeros(1, int)


@cache
def trained():
    rng = np.random.default_rng(0)
    models = random_models(rng, size=6)
    examples = [each for n in range(12) for each in Speaker(rng, models, f"s{n}").examples(TEXT, 3)]
    check = TemplateCheck()
    check.fit_takes([replace(example, call=example.recording) for example in examples])
    return check, models


def probe(speaker, said, claimed=TEXT):
    features = np.concatenate([speaker.say(word).features for word in said.split()])
    return trained()[0].prepare_take(Take(features, speaker.models.decoder(claim(claimed)).align(features)))


def accepted(model, probe):
    check = trained()[0]
    return check.score(check.panel([model]), FIRST, probe, [])[0] > check.least_odds


@pytest.mark.parametrize("accent", [0.7, 1.5])
def test_a_replaced_dropped_or_swapped_word_fails(rng, accent):
    check, models = trained()
    speaker = Speaker(rng, models, strength=accent)
    model = check.enrol([probe(speaker, TEXT) for _ in range(2)])
    texts = [TEXT, "cd cd dab", "ab ab dab", "ab cd cd", "ab dab", "cd ab dab"]
    for each in (model, check.adapt(model, probe(speaker, TEXT))):
        assert [text for text in texts if accepted(each, probe(speaker, text))] == [TEXT]


def test_a_prompt_is_judged_by_words_enrolled_in_another_order(rng):
    check, models = trained()
    speaker = Speaker(rng, models)
    model = check.enrol([probe(speaker, text, text) for text in ("dab cd", "cd ab")])
    answers = [" ".join(pair) for pair in product(["ab", "cd"], repeat=2)]
    assert [said for said in answers if accepted(model, probe(speaker, said, "ab cd"))] == ["ab cd"]


def test_words_that_were_not_enrolled_are_judged_by_the_phone_models_alone(rng):
    check, models = trained()
    speaker = Speaker(rng, models)
    panel, test = check.panel([check.enrol([probe(speaker, t, t)]) for t in ("ab cd", TEXT)]), probe(speaker, TEXT)
    assert (check.score(panel, np.arange(2), test, []) == check.score_alone(test)).tolist() == [True, False]


def test_matching_gives_each_words_frames_likeness_and_lead():
    # Templates of the sounds 0 1, 2 3 and 2 4. The recording is a pause, 0 1 1, a pause, and 2 4.
    sounds, heard = np.array([0, 1, 2, 3, 2, 4]), np.array([-1, 0, 1, 1, -1, 2, 4])
    likeness, pause = (heard[:, None] == sounds).astype(np.float32), (heard < 0).astype(np.float32)
    edges = np.array([0, 2, 4, 6])
    right, wrong = (match_words(likeness, edges, np.array(order), pause, 0.25, True) for order in ([0, 2], [0, 1]))
    assert right == pytest.approx(np.array([[3, 2.75, 2.75], [2, 2, 1]]))
    assert wrong[1] == pytest.approx([2, 1, -1])
    assert not match_words(likeness[:1], edges, np.array([0, 2]), pause[:1], 0.25, True).any()
