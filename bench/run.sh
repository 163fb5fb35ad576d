#!/usr/bin/env bash
# Remake the figures in the docs.
# usage: bench/run.sh all|results|papers|scorecard|callers|words|stores|speed|scale|steps|server CORPORA [options]
# CORPORA holds wuw/, dspspeech/, fsdd/, an4/, noise/ and microphones/
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
if [[ ! ${1:-} =~ ^(all|results|papers|scorecard|callers|words|stores|speed|scale|steps|server)$ ]]; then sed -n '2,4s/^# //p' "$0" >&2; exit 2; fi
# shellcheck source=steps/env.sh
source "$here/../steps/env.sh"
export PYTHONPATH=$here:$here/../local${PYTHONPATH:+:$PYTHONPATH}
names=("$1")
[[ $1 != all ]] || names=(results papers scorecard callers words stores speed scale steps server)
for name in "${names[@]}"; do "$python" "$here/$name.py" "${@:2}"; done
