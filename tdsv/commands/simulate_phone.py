"""Pass every utterance of a Kaldi data directory through a simulated phone, into a new data directory."""

from pathlib import Path

from tdsv.commands.shell import Parser, run_step
from tdsv.errors import TdsvError


def main() -> None:
    parser = Parser(prog="steps/simulate_phone.sh", description=__doc__)
    parser.add_argument("--config", type=Path, metavar="FILE", help="YAML laid over conf/, such as more `phones`")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="picks each utterance's noise (default 0)")
    parser.add_argument("--nj", type=int, default=1, metavar="N", help="worker processes (default 1)")
    parser.add_argument("phone", metavar="PHONE", help="a name from conf/phones.yaml")
    parser.add_argument("in_dir", type=Path, metavar="IN_DIR", help="with wav.scp and utt2spk")
    parser.add_argument("out_dir", type=Path, metavar="OUT_DIR", help="new, empty, or written by this step before")
    arguments = parser.parse_args()
    if arguments.nj < 1:
        parser.error("--nj must be at least 1")

    from tdsv.corpus.simulation import simulate_data_dir
    from tdsv.recipe.config import load_config

    phones, name, out_dir = load_config(arguments.config).phones, arguments.phone, arguments.out_dir
    if name not in phones:
        raise TdsvError(f"no simulated phone is called '{name}'; the config has: {', '.join(phones)}")
    bad = simulate_data_dir(arguments.in_dir, out_dir, name, phones[name], arguments.seed, arguments.nj)
    print(f"wrote {out_dir}" + (f", without the {len(bad)} in its bad_recordings.tsv" if bad else ""))


if __name__ == "__main__":
    run_step(main)
