"""YOHO (LDC94S16): the first speakers' enrolments train; the others are evaluated by phrase and by call of four."""

import re

from pydantic import NonNegativeInt

from tdsv.corpus.api import Corpus, File, InputError, Options, Request, Utterance, calls_of_several

# Copies from CD may be in upper case, with a version after the name.
RECORDING = re.compile(r"(?:^|/)(enroll|verify)/(\d+)/(\d+)/(\d\d_\d\d_\d\d)\.(?:wav|sph|flac)(?:;1)?$")
GENDER = re.compile(r"^\W*(\d+)\b.*?\b(M|F|(?i:male|female))\b", re.MULTILINE)


class YohoOptions(Options):
    train_speakers: NonNegativeInt = 50


def prepare(request: Request) -> Corpus:
    options, root = request.parse(YohoOptions), request.root("YOHO's enroll and verify directories")
    paths = {path.relative_to(root).as_posix().lower(): path for path in sorted(root.rglob("*"))}
    parts: dict[str, list[Utterance]] = {"enroll": [], "verify": []}
    for name, path in paths.items():
        if found := RECORDING.search(name):
            part, speaker, session, prompt = found.groups()
            call = f"{speaker}-{part}{int(session):02}"
            parts[part].append(Utterance(f"{call}-{prompt}", speaker, prompt, File(path), call))
    speakers = sorted({each.speaker for each in parts["enroll"]}, key=int)
    if len(speakers) < options.train_speakers + 2:
        raise InputError(
            root,
            f"has {len(speakers)} speakers with files such as enroll/101/1/62_31_53.wav: "
            f"too few to train on {options.train_speakers} (`train_speakers`) and evaluate two",
        )
    training = set(speakers[: options.train_speakers])
    tests = sorted((each for each in parts["verify"] if each.speaker not in training), key=lambda each: each.id)
    docs = [path for name, path in paths.items() if re.search(r"(^|/)speaker\.doc(;1)?$", name)]
    genders = {who: sex[0].lower() for doc in docs for who, sex in GENDER.findall(doc.read_text("latin-1"))}
    return Corpus(
        "YOHO Speaker Verification (LDC94S16), Joseph Campbell and Alan Higgins",
        train=[each for each in parts["enroll"] if each.speaker in training],
        enroll=[each for each in parts["enroll"] if each.speaker not in training],
        test=tests,
        test_calls=calls_of_several(tests),
        genders=genders,
        prompted=True,
        notes=[] if genders.keys() >= set(speakers) else ["Without genders from speaker.doc, impostors are of either."],
        lists=docs,
    )
