#!/usr/bin/env bash
# Run the tests, making or updating .venv first. Other arguments go to pytest.
# usage: tests/run.sh [--quick] [ARGUMENTS]     --quick leaves out the tests that run whole recipes and commands
cd "$(dirname "$0")/.." || exit
# shellcheck source=steps/env.sh
TDSV_EXTRA=dev source steps/env.sh
quick=(tests/test_{archives,calibration,checks,compensation,decode,features,formats,hmm,lexicon,metrics}.py
  tests/test_{score_files,search,system,telephone,template,verifiers}.py)
[[ ${1:-} != --quick ]] || set -- "${quick[@]}" "${@:2}"
exec "$python" -m pytest --quiet --numprocesses auto --maxprocesses 4 "$@"
