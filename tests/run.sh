#!/usr/bin/env bash
# Run the tests, making .venv on first use. Any arguments go to pytest.
cd "$(dirname "$0")/.." || exit
# shellcheck source=steps/env.sh
TDSV_EXTRA=dev source steps/env.sh
exec "$python" -m pytest --quiet --numprocesses auto --maxprocesses 4 "$@"
