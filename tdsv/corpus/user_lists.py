"""What a user may keep beside their recordings: a lexicon, models and trials. Those that are absent are made."""

from pathlib import Path

from pydantic import NonNegativeInt, PositiveInt

from tdsv.corpus.datadir import Utterance, read_model2utt
from tdsv.corpus.description import Corpus, Options, Pairing
from tdsv.corpus.lists import natural
from tdsv.corpus.pairing import default_models, default_trials
from tdsv.corpus.trial_lists import read_trial_list
from tdsv.errors import InputError
from tdsv.files import numbered_lines
from tdsv.grouping import grouped
from tdsv.lexicon import Lexicon, read_lexicon

OWN_RECORDINGS = "Your own recordings"


class LexiconOptions(Options):
    lexicon: Path | None = None

    def lexicon_path(self, root: Path) -> Path:
        return self.lexicon or root / "lexicon.txt"

    def read_lexicon(self, root: Path) -> Lexicon:
        path = self.lexicon_path(root)
        return read_lexicon(path) if self.lexicon or path.exists() else {}


class OwnOptions(LexiconOptions):
    language: str | None = None
    audio_channel: NonNegativeInt | None = None
    allow_training_overlap: bool = False


class ListOptions(OwnOptions):
    prompted: bool | None = None
    impostors: PositiveInt = 2000


def own_corpus(root: Path, parts: dict[str, list[Utterance]], genders: dict[str, str], options: OwnOptions) -> Corpus:
    """A user's utterances, with tests in the order of their calls' and their own names."""
    return Corpus(
        OWN_RECORDINGS,
        parts.get("train", []),
        parts.get("enroll", []),
        sorted(parts.get("test", []), key=lambda each: (natural(each.call or ""), natural(each.id))),
        parts.get("calibration", []),
        genders=genders,
        lexicon=options.read_lexicon(root),
        lists=[options.lexicon_path(root)],
        allow_training_overlap=options.allow_training_overlap,
        language=options.language,
    )


def add_models_and_trials(corpus: Corpus, root: Path, options: ListOptions) -> None:
    """Read `enroll/model2utt` and `test/trials` under `root`, or make them."""
    model2utt, trials = root / "enroll/model2utt", root / "test/trials"
    corpus.lists += [model2utt, trials]
    if model2utt.exists():
        corpus.models = _read_models(model2utt, corpus)
    corpus.prompted = seems_prompted(corpus) if options.prompted is None else options.prompted
    if corpus.prompted and options.prompted is None:
        corpus.notes.append("Models are enrolled on several texts, so each test's transcript was taken as its prompt.")
    listed = bool(corpus.models)
    corpus.models = corpus.models or default_models(corpus)
    if not trials.exists():
        corpus.trials = default_trials(corpus, options.impostors)
        return
    if not listed:  # as in other recipes, a trial may then name a speaker or one utterance
        speakers = grouped(corpus.enroll, lambda each: each.speaker)
        corpus.models |= {speaker: [each.id for each in own] for speaker, own in speakers.items()}
        corpus.models = {each.id: [each.id] for each in corpus.enroll} | corpus.models
    corpus.trials = _read_trials(trials, corpus)
    if not listed:
        corpus.models = {trial.model: corpus.models[trial.model] for trial in corpus.trials}


def seems_prompted(corpus: Corpus) -> bool:
    """Whether most models have several texts; or, with no models, most speakers do and most tests say others."""
    enrolments = corpus.enrolments() or grouped(corpus.enroll, lambda each: each.speaker)
    if sum(len({each.text for each in own}) > 1 for own in enrolments.values()) <= len(enrolments) / 2:
        return False
    enrolled = {each.text for each in corpus.enroll}
    return bool(corpus.models) or sum(each.text in enrolled for each in corpus.test) < len(corpus.test) / 2


def _read_models(path: Path, corpus: Corpus) -> dict[str, list[str]]:
    models, speakers = read_model2utt(path), {each.id: each.speaker for each in corpus.enroll}
    for number, line in numbered_lines(path):
        model, *utterances = line.split()
        for name in utterances:
            if name not in speakers:
                raise InputError(path, f"'{name}' is not an utterance of enroll", number)
            if speakers[name] != speakers[models[model][0]]:
                raise InputError(path, f"model '{model}' has utterances of more than one speaker", number)
    if not models:
        raise InputError(path, "lists no models; fill it in or remove it")
    return models


def _read_trials(path: Path, corpus: Corpus) -> list[Pairing]:
    tests, labels = {each.id for each in corpus.test}, dict[tuple[str, str], bool]()
    for number, model, test, target in read_trial_list(path):
        if target is None:
            raise InputError(path, "expected `model utterance target|nontarget`, or `1|0 model utterance`", number)
        if model not in corpus.models:
            raise InputError(path, f"unknown model '{model}'; list it in enroll/model2utt", number)
        if test not in tests:
            raise InputError(path, f"'{test}' is not an utterance of test", number)
        if labels.setdefault((model, test), target) != target:
            raise InputError(path, f"'{model} {test}' is also on an earlier line, with the other label", number)
    if not any(labels.values()):
        raise InputError(path, "has no target trials")
    return [Pairing(model, test, target) for (model, test), target in labels.items()]
