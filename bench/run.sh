#!/usr/bin/env bash
# Remake the figures in the docs.
# usage: bench/run.sh all|results|callers|speed|scale CORPORA [options]     CORPORA holds wuw/, dspspeech/, fsdd/ and an4/
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
if [[ ! ${1:-} =~ ^(all|results|callers|speed|scale)$ ]]; then sed -n '2,3s/^# //p' "$0" >&2; exit 2; fi
# shellcheck source=steps/env.sh
source "$here/../steps/env.sh"
names=("$1")
[[ $1 != all ]] || names=(results callers speed scale)
for name in "${names[@]}"; do PYTHONPATH=$here${PYTHONPATH:+:$PYTHONPATH} "$python" "$here/$name.py" "${@:2}"; done
