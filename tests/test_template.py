"""The template verifier and its pieces, on features whose truth is known."""

from itertools import product

import numpy as np
import pytest
from made_speech import Speaker, random_models
from scipy.linalg import subspace_angles
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from tdsv.evaluation.metrics import eer
from tdsv.features.trajectories import trajectories
from tdsv.hmm.warping import warp
from tdsv.scoring.fusion import weighted_sum
from tdsv.verifiers.template import Template
from tdsv.verifiers.template.codebook import Codebook
from tdsv.verifiers.template.frames import TrainingFrames, chosen_examples
from tdsv.verifiers.template.projections import content_projection, voice_projection
from tdsv.verifiers.template.words import WordFrames, merged

FIRST = np.zeros(1, int)
SETTINGS = {"stride": 1, "context": 0, "trajectories": 1, "content_dimensions": 6, "dimensions": 8, "codewords": 16}


def best_total(similarities, penalty, row, column):
    """Over every path, by plain recursion."""
    gain = similarities[row, column]
    if row == column == 0:
        return 2 * gain
    ways = [best_total(similarities, penalty, row - 1, column - 1) + 2 * gain] if row and column else []
    ways += [best_total(similarities, penalty, row - 1, column) + gain - penalty] if row else []
    ways += [best_total(similarities, penalty, row, column - 1) + gain - penalty] if column else []
    return max(ways)


@pytest.mark.parametrize(("rows", "columns", "penalty"), list(product((1, 4, 6), (1, 5), (0, 0.4))))
def test_the_warp_is_the_best_of_all_paths(rng, rows, columns, penalty):
    similarities = rng.uniform(-1, 1, (rows, columns)).astype(np.float32)
    path_rows, path_columns, weights = warp(similarities, penalty).T
    total = weights @ similarities[path_rows, path_columns] - penalty * np.sum(weights == 1)
    assert total == pytest.approx(best_total(similarities, penalty, rows - 1, columns - 1), abs=1e-5)
    assert weights.sum() == rows + columns


def test_the_first_trajectory_is_a_weighted_mean_and_the_rest_ignore_a_channel(rng):
    features, frames = rng.normal(size=(30, 3)).astype(np.float32), np.array([0, 12, 29])
    plain, shifted = (trajectories(each, frames, 4, 3) for each in (features, features + 5))
    np.testing.assert_allclose(plain[1, :3], np.hanning(11)[1:-1] @ features[8:17], atol=1e-5)
    np.testing.assert_allclose(plain[:, 3:], shifted[:, 3:], atol=1e-4)


def test_a_part_that_cannot_judge_leaves_its_weight_to_the_others():
    scores = np.array([[1, 2, 4], [1, np.nan, 4], [np.nan] * 3])
    np.testing.assert_allclose(weighted_sum(scores, np.array([0.5, 0.25, 0.25])), [2, 2, np.nan])


def training_set(rng, models, texts=("ab cd", "cd dab"), speakers=14, voiced=slice(None)):
    examples = []
    for number in range(speakers):
        speaker = Speaker(rng, models, f"s{number}")
        offsets, speaker.offsets = speaker.offsets, np.zeros_like(speaker.offsets)
        speaker.offsets[:, voiced] = offsets[:, voiced]
        examples += [example for text in texts for example in speaker.examples(text, 3)]
    return examples


def frames_of(examples):
    return TrainingFrames.of(examples, lambda take: (np.flatnonzero(take.alignment.speech), take.speech))


def test_the_content_view_spans_scikit_learns_discriminants(rng):
    models = random_models(rng, size=10)
    frames = frames_of(training_set(rng, models))
    theirs = LinearDiscriminantAnalysis().fit(frames.features, frames.states).scalings_  # all 7 that 8 states have
    assert subspace_angles(content_projection(frames, 7), theirs).max() < 0.2


def test_the_voice_view_finds_the_dimensions_in_which_speakers_differ(rng):
    frames = frames_of(training_set(rng, random_models(rng, size=10, most=1), speakers=30, voiced=slice(2)))
    energy = np.square(voice_projection(frames, 2, emphasis=1, copies_weight=0, ridge=0)).sum(axis=1)
    assert energy[:2].sum() > 0.8 * energy.sum()  # by chance it would be a fifth


def test_pairs_are_of_one_word_and_of_the_right_people(rng):
    frames = frames_of(training_set(rng, random_models(rng), speakers=5))
    said = {segment: (each, place) for each in frames.said for place, segment in enumerate(each.segments)}
    repeats, others, copies = frames.pairs()
    assert repeats.size and others.size and not copies.size
    for pairs, same_speaker in (repeats, True), (others, False):
        for (first, place), (second, other_place) in (map(said.get, pair) for pair in pairs.T):
            assert (first.word, place) == (second.word, other_place)
            assert first.example is not second.example
            assert (first.example.speaker == second.example.speaker) == same_speaker


def test_each_speaker_gets_an_equal_share_of_a_bounded_training_set(rng):
    models = random_models(rng)
    examples = Speaker(rng, models, "talkative").examples("ab", 60) + Speaker(rng, models, "brief").examples("ab", 15)
    speakers = [example.speaker for example in chosen_examples(examples, 24)]
    assert (speakers.count("talkative"), speakers.count("brief")) == (12, 12)


def test_a_places_length_is_the_deviation_of_the_scores_against_the_cohort(rng):
    codebook = Codebook({"codewords": np.zeros((5, 2), np.float32)})
    speakers = [(rng.normal(size=(40, 6)).astype(np.float32), rng.integers(5, size=40)) for _ in range(7)]
    residuals, nearest = speakers.pop()
    scores = []
    for own, labels in speakers:
        member = np.array([own[labels == k].sum(axis=0) / (np.sum(labels == k) + 3) for k in range(5)])
        scores.append(np.mean(np.sum(member[nearest] * residuals, axis=1)) / np.linalg.norm(member))
    place = codebook.with_cohort(speakers, rank=6).place(residuals, nearest)
    assert np.linalg.norm(place) == pytest.approx(np.std(scores), rel=0.03)


def test_a_slower_take_is_averaged_frame_for_frame_and_a_new_word_is_added():
    content = np.eye(4, dtype=np.float32)
    enrolled = [WordFrames("a", content[:3], np.float32([[0], [2], [4]]), 3)]
    slower = WordFrames("a", content[[0, 0, 1, 2, 2]], np.float32([[3], [5], [6], [7], [9]]), 1)
    old, new = merged(enrolled, [WordFrames("b", content[3:], np.float32([[7]]), 1), slower], penalty=0.1)
    np.testing.assert_allclose(old.voice.ravel(), [1, 3, 5], atol=1e-5)
    assert (old.takes, new.word, new.takes, new.voice.item()) == (4, "b", 1, pytest.approx(7, abs=1e-4))


@pytest.fixture(scope="module")
def trained():
    rng = np.random.default_rng(0)
    models, verifier = random_models(rng, size=12, most=1), Template(**SETTINGS)
    verifier.fit(training_set(rng, models))
    return verifier, [Speaker(rng, models) for _ in range(8)]


def enrolled(verifier, speaker, *texts):
    return verifier.enrol([verifier.prepare(speaker.say(text)) for text in texts])


def test_voices_are_told_apart_in_a_word_that_training_lacked(trained):
    verifier, speakers = trained
    panel = verifier.panel([enrolled(verifier, speaker, *["either either"] * 3) for speaker in speakers])
    tests = [verifier.prepare(speaker.say("either either")) for speaker in speakers]
    scores, own = np.array([verifier.score(panel, np.arange(8), test) for test in tests]), np.eye(8, dtype=bool)
    assert eer(scores[own], scores[~own]) < 0.03


def test_a_prompt_is_scored_on_the_words_that_were_enrolled_in_any_order(trained):
    verifier, (owner, other, *_) = trained
    panel = verifier.panel([enrolled(verifier, owner, "ab cd", "cd ab")])
    true, false = (verifier.compare(panel, FIRST, verifier.prepare(who.say("cd dab ab"))) for who in (owner, other))
    assert np.isnan(true.word_scores[0]).tolist() == [False, True, False]
    assert true.scores[0] > false.scores[0] + 2
    assert np.isnan(verifier.score(panel, FIRST, verifier.prepare(owner.say("dab"))))


def test_adapting_is_enrolling_with_one_more_take(trained):
    verifier, (speaker, *_) = trained
    probes = [verifier.prepare(speaker.say("ab cd")) for _ in range(3)]
    adapted, whole = verifier.adapt(verifier.enrol(probes[:2]), probes[2]), verifier.enrol(probes)
    for name, array in whole.items():
        np.testing.assert_allclose(adapted[name], array, atol=2e-3)


def test_unheard_words_are_neither_known_nor_in_the_codebook(rng):
    training = training_set(rng, random_models(rng, size=12, most=1), texts=("ab cd",))
    verifier = Template(**SETTINGS, unheard_words=["cd"])
    verifier.fit(training)
    take = training[0].load()
    content = (take.speech - verifier.state["centre"]) @ verifier.state["content"]
    distances = np.linalg.norm(content[:, None] - verifier.state["codewords"], axis=2).min(axis=1)
    word = take.alignment.word_index[take.alignment.speech]
    assert distances[word == 1].mean() > 2 * distances[word == 0].mean()
    assert verifier.state["known_words"].tobytes() == b"ab"
