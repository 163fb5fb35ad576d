"""Your own lhotse manifests: for enroll and test, and perhaps train and calibration."""

from tdsv.corpus.api import (
    PARTS,
    Corpus,
    InputError,
    ListOptions,
    Request,
    add_models_and_trials,
    find_manifests,
    own_corpus,
    read_manifests,
)


def prepare(request: Request) -> Corpus:
    options, root = request.parse(ListOptions), request.root("lhotse manifests for train, enroll and test")
    parts, genders, manifests = {}, dict[str, str](), []
    for part in PARTS:
        if paths := find_manifests(root, part):
            parts[part], own = read_manifests(paths, options.audio_channel)
            genders |= own
            manifests += paths
        elif part in ("enroll", "test"):
            raise InputError(root, f"has no {part}/recordings.jsonl.gz and {part}/supervisions.jsonl.gz, nor cuts")
    corpus = own_corpus(root, parts, genders, options)
    corpus.lists += manifests
    add_models_and_trials(corpus, root, options)
    return corpus
