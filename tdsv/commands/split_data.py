"""Split one Kaldi data directory or lhotse cut set into train, calibration, enroll and test, with models and trials."""

from pathlib import Path

from tdsv.commands.shell import Parser, positive, run_step


def main() -> None:
    parser = Parser(prog="steps/split_data.sh", description=__doc__)
    add = parser.add_argument
    add("data", metavar="DATA", type=Path, help="with utt2spk and text, and best with utt2call and spk2gender")
    add("out", metavar="OUT", type=Path, help="new or empty; then ./run.sh --corpus kaldi --corpus-dir OUT")
    add("--train-share", metavar="X", type=float, default=0.4, help="of the speakers (default: 0.4)")
    add("--calibration-share", metavar="X", type=float, default=0.2, help="of the speakers (default: 0.2)")
    add("--takes", metavar="N", type=positive, default=3, help="the utterances that enrol a model (default: 3)")
    add("--impostors", metavar="N", type=positive, default=2000, help="the most that a model meets (default: 2000)")
    add("--prompted", action="store_true", help="one model a speaker, and each test claims its own text")
    add("--seed", metavar="N", type=int, default=0, help="picks the speakers' roles (default: 0)")
    arguments = vars(parser.parse_args())
    data, out = arguments.pop("data"), arguments.pop("out")
    shares = arguments["train_share"], arguments["calibration_share"]
    if not (min(shares) >= 0 and sum(shares) < 1):
        parser.error("the two shares must be 0 or more, and leave some speakers to evaluate")

    from tdsv.corpus.roles import Plan
    from tdsv.corpus.splitting import split_data

    corpus = split_data(data, out, Plan(**arguments))
    for part, utterances in corpus.parts().items():
        print(f"{part}: {len(utterances):,} utterances, {len({each.speaker for each in utterances}):,} speakers")
    trials = corpus.trials or []
    targets = sum(bool(trial.target) for trial in trials)
    print(f"{len(corpus.models):,} models, {targets:,} target and {len(trials) - targets:,} nontarget trials")
    for note in corpus.notes:
        print(f"note: {note}")


if __name__ == "__main__":
    run_step(main)
