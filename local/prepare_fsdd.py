"""Prompted strings of five digits, joined from the Free Spoken Digit Dataset. One take of the ten makes two."""

import re

from pydantic import Field, NonNegativeInt

from tdsv.corpus.api import DIGITS, Corpus, File, Repository, Request, WordTakes, corpus_root

CREDIT = "Free Spoken Digit Dataset, Zohar Jackson and contributors, CC BY-SA 4.0"
URL, COMMIT = "https://github.com/Jakobovski/free-spoken-digit-dataset", "26eb9aaf"
ENROLMENT_TAKES = range(3)


class FsddOptions(Repository):
    url: str = URL
    commit: str = COMMIT
    train_speakers: NonNegativeInt = 3
    takes: int = Field(20, gt=len(ENROLMENT_TAKES))


def read_digits(request: Request, options: Repository) -> dict[tuple[str, str, int], File]:
    """By speaker, word and take."""
    files = {}
    for path in (corpus_root(request, options, "recordings") / "recordings").iterdir():
        if found := re.fullmatch(r"(\d)_(\w+)_(\d+)\.wav", path.name):
            files[found[2], DIGITS[int(found[1])], int(found[3])] = File(path)
    return files


def prepare(request: Request) -> Corpus:
    options = request.parse(FsddOptions)
    takes = WordTakes(DIGITS, dict(read_digits(request, options)))
    training, evaluated = takes.split(options.train_speakers, range(options.takes))
    corpus = Corpus(
        CREDIT,
        prompted=True,
        notes=[f"Real speakers' single digits, joined. With {len(evaluated)} speakers, the error rates are rough."],
    )
    enrolment_prompts = {take: takes.prompts(f"enroll {take}") for take in ENROLMENT_TAKES}
    enrolled = {prompt for prompts in enrolment_prompts.values() for prompt in prompts}
    for speaker in training + evaluated:
        for take in range(options.takes):
            part = corpus.train if speaker in training else corpus.enroll if take in ENROLMENT_TAKES else corpus.test
            prompts = enrolment_prompts.get(take) or takes.prompts(f"{speaker} {take}", enrolled)
            part += takes.prompted(speaker, take, prompts, f"t{take:02}")
    return corpus
