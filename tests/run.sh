#!/usr/bin/env bash
# Run the tests, making or updating .venv first. Other arguments go to pytest.
# usage: tests/run.sh [--quick] [ARGUMENTS]     --quick leaves out the tests that run whole recipes and commands
cd "$(dirname "$0")/.." || exit
# shellcheck source=steps/env.sh
TDSV_EXTRA=dev source steps/env.sh
quick=(tests/test_{archives,compensation,decode,features,formats,hmm,lexicon,metrics,score_files,telephone,verifiers}.py)
[[ ${1:-} != --quick ]] || set -- "${quick[@]}" "${@:2}"
exec "$python" -m pytest --quiet --numprocesses auto --maxprocesses 4 "$@"
