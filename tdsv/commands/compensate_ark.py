"""Compensate any archive of features with a model from stage 4: ark in, ark out, and the estimates beside it."""

from pathlib import Path

import numpy as np

from tdsv.commands.shell import Parser, run_step
from tdsv.errors import InputError, Unscorable
from tdsv.files import write_lines


def main() -> None:
    parser = Parser(prog="steps/compensate_ark.sh", description=__doc__)
    add = parser.add_argument
    add("model", metavar="MODEL", type=Path, help="exp/NAME/compensated/FEATURES.METHOD.SI_MODEL/model/final.tdsv")
    add("features", metavar="FEATS", help="an ark, scp or Kaldi specifier of the features that the model was made for")
    add("out_dir", metavar="OUT_DIR", type=Path, help="gets feats.ark, an ark for each estimate, and `unscorable`")
    add("--text", metavar="FILE", type=Path, help="'utterance words...' lines; a -loose model needs none")
    add("--utt2call", metavar="FILE", type=Path, help="'utterance call' lines, for a method that follows a call")
    add("--si-feats", metavar="FEATS", help="the SI model's features, if they are other than FEATS")
    add("--plugin", metavar="FILE", type=Path, action="append", default=[], help="a file that defines the method")
    arguments = parser.parse_args()

    from tqdm import tqdm

    from tdsv.compensation import Take
    from tdsv.compensation.calls import Calls
    from tdsv.corpus.archives import Archive, ArkWriters
    from tdsv.corpus.lists import KeyedList, natural
    from tdsv.grouping import grouped
    from tdsv.hmm.phones import Grammar
    from tdsv.lexicon import complete, normalise
    from tdsv.methods import load_plugins
    from tdsv.system.compensator import Compensator

    load_plugins(arguments.plugin)
    compensator, features = Compensator.load(arguments.model), Archive(arguments.features)
    segmenter, si_features = compensator.segmenter, Archive(arguments.si_feats) if arguments.si_feats else features
    beside_input = arguments.out_dir.resolve() == Path(arguments.features).resolve().parent
    if beside_input or any((arguments.out_dir / name).exists() for name in ("feats.scp", "feats.ark")):
        raise InputError(arguments.out_dir, "holds features already; name a new directory")
    if not arguments.text and not segmenter.vocabulary:
        parser.error("this model decodes by force, and needs --text")
    texts = KeyedList(arguments.text) if arguments.text else dict.fromkeys(features, "")
    if missing := [key for key in features if key not in texts or key not in si_features]:
        raise InputError(arguments.features, f"{missing[0]!r} is missing from --text or --si-feats")
    words = {key: normalise(texts[key], segmenter.lexicon) for key in features}
    lexicon = complete(segmenter.lexicon, {word for said in words.values() for word in said})
    call_of = KeyedList(arguments.utt2call) if arguments.utt2call else {}
    in_calls = [key for key in sorted(features, key=natural) if key in call_of]

    def aligned(key: str) -> Take:
        return compensator.aligned(features[key], Grammar.of(words[key], lexicon), si_features[key])

    calls = Calls(compensator.compensation, grouped(in_calls, lambda key: call_of[key]).values(), aligned)
    reasons = []
    with ArkWriters(arguments.out_dir, "ark") as writers, np.errstate(invalid="ignore"):  # each fault is reported below
        for key in tqdm(features, unit="utterance", leave=False, disable=None, delay=1):
            try:
                take = calls.compensated(key)
                writers.write(key, {"feats": take.features, **take.estimates})
            except Unscorable as reason:
                reasons.append(f"{key} {reason}")
            except ValueError:
                raise InputError(
                    arguments.features,
                    f"{key!r}, of shape {features[key].shape}, is not the kind of features that the model is for",
                ) from None
    write_lines(arguments.out_dir / "unscorable", reasons)
    print(f"compensated {len(features) - len(reasons)} of {len(features)}; see `unscorable` for any others")


if __name__ == "__main__":
    run_step(main)
