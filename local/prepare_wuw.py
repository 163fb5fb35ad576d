"""Real telephone calls: each model against every phrase of every other call by a speaker of its gender."""

from wuw_calls import read_calls

from tdsv.corpus.api import Corpus, Pairing, Request


def prepare(request: Request, keywords: bool = True) -> Corpus:
    corpus, calls = read_calls(request, keywords)
    corpus.test = [phrase for call in calls for phrase in call.phrases("iso").values()]
    corpus.trials = [
        Pairing(model, test.id)
        for model, (enrolment, _) in corpus.enrolments().items()
        for test in corpus.test
        if test.call != enrolment.call and corpus.genders[test.speaker] == corpus.genders[enrolment.speaker]
    ]
    return corpus
