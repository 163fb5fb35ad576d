# shellcheck shell=bash
# Sourced by every step: sets $python to an interpreter that has tdsv, making .venv on first use.
set -euo pipefail

TDSV_RECIPE=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
# Jobs run side by side, so each gets one BLAS thread. The working directory stays off the import path.
export TDSV_RECIPE OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 MKL_NUM_THREADS=1 PYTHONSAFEPATH=1
# glibc would otherwise hand each large array back to the kernel, and fault the next one in page by page.
export MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=268435456

has_tdsv() {
  [[ -x $(command -v "$1") ]] && "$1" -I -c '
import importlib.util, sys
sys.exit(not all(map(importlib.util.find_spec, sys.argv[1:])))' tdsv numba lhotse safetensors "${@:2}"
}

# use_python [EXTRA MODULE]: also require the optional dependencies EXTRA, of which MODULE is one.
use_python() {
  local venv=$TDSV_RECIPE/.venv candidate
  for candidate in "${TDSV_PYTHON:-}" python python3 "$venv/bin/python" "$TDSV_RECIPE/.python"; do
    [[ -f $candidate && ! -x $candidate ]] && candidate=$(<"$candidate")  # left by `tdsv new`
    if has_tdsv "$candidate" "${@:2}"; then
      python=$(command -v "$candidate")
      export TDSV_PYTHON=$python
      return
    fi
  done
  if [[ ! -f $TDSV_RECIPE/pyproject.toml ]]; then
    echo "error: no Python with tdsv was found; activate the environment in which you installed it" >&2
    exit 2
  fi
  echo "Installing tdsv and its pinned dependencies into $venv" >&2
  if ! { python3 -m venv "$venv" && "$venv/bin/python" -m pip install --quiet --editable "$TDSV_RECIPE${1:+[$1]}"; } >&2; then
    echo "error: set-up failed; tdsv needs Python 3.11 or later with venv, and a package index" >&2
    exit 2
  fi
  python=$venv/bin/python
  export TDSV_PYTHON=$python
}

python=${TDSV_PYTHON:-}
[[ -n $python ]] || use_python ${TDSV_EXTRA:+"$TDSV_EXTRA" pytest}
