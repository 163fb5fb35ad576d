"""Your own Kaldi data directories: enroll and test, and perhaps train and calibration."""

from tdsv.corpus.api import (
    PARTS,
    Corpus,
    InputError,
    ListOptions,
    Request,
    add_models_and_trials,
    own_corpus,
    read_data_dir,
    read_genders,
)

FILES = ("wav.scp", "utt2spk", "text", "segments", "spk2gender", "utt2call", "utt2channel")


def prepare(request: Request) -> Corpus:
    options, root = request.parse(ListOptions), request.root("the Kaldi data directories train, enroll and test")
    parts, genders = {}, dict[str, str]()
    for part in PARTS:
        if part in ("enroll", "test") or (root / part).exists():
            for name in FILES[:3]:
                if not (root / part / name).exists():
                    raise InputError(root / part / name, f"no such file; {part} needs {', '.join(FILES[:3])}")
            parts[part] = read_data_dir(root / part, options.audio_channel)
            for speaker, gender in read_genders(root / part).items():
                if genders.setdefault(speaker, gender) != gender:
                    raise InputError(root / part / "spk2gender", f"'{speaker}' has the other gender in another part")
    corpus = own_corpus(root, parts, genders, options)
    corpus.lists += [root / part / name for part in PARTS for name in FILES]
    add_models_and_trials(corpus, root, options)
    return corpus
