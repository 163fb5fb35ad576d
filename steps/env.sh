# shellcheck shell=bash
# Sourced by every step: sets $python to an interpreter that has tdsv. In a checkout, it makes and updates .venv.
set -euo pipefail

TDSV_RECIPE=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
# Jobs run side by side, so each gets one BLAS thread. The working directory stays off the import path.
export TDSV_RECIPE OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 MKL_NUM_THREADS=1 PYTHONSAFEPATH=1
# glibc would otherwise hand each large array back to the kernel, and fault the next one in page by page.
export MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=268435456

# first_python CODE: print the first interpreter at hand in which CODE succeeds, if there is one.
first_python() {
  local candidate candidates=(python python3 "$TDSV_RECIPE/.venv/bin/python")
  [[ ! -f $TDSV_RECIPE/.python ]] || candidates+=("$(<"$TDSV_RECIPE/.python")")  # left by `tdsv new`
  for candidate in "${candidates[@]}"; do
    if "$candidate" -I -c "$1" 2>/dev/null; then
      command -v "$candidate"
      return
    fi
  done
}

# update_venv EXTRA: install tdsv[EXTRA] into .venv at the locked versions, unless that has been done.
update_venv() {
  local venv=$TDSV_RECIPE/.venv lock=$TDSV_RECIPE/requirements.lock digest installed=""
  digest=$(cat "$lock" "$TDSV_RECIPE/pyproject.toml" | sha256sum)
  [[ ! -f $venv/installed ]] || installed=$(<"$venv/installed")
  [[ $installed != "$1 $digest" && $installed != "dev $digest" ]] || return 0  # dev holds every other extra

  echo "Installing tdsv[$1] and its locked dependencies into $venv"
  rm -f "$venv/installed"
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv" || return
  "$venv/bin/python" -m pip install --quiet --constraint "$lock" --editable "${TDSV_RECIPE}[$1]" || return
  echo "$1 $digest" >"$venv/installed"
}

give_up() { echo "error: $1" >&2; exit 2; }

python=${TDSV_PYTHON:-} extra=${TDSV_EXTRA:-recipe}
has_recipe='import tdsv.extras; tdsv.extras.require("recipe")'
if [[ -z $python && -f $TDSV_RECIPE/requirements.lock ]]; then  # a checkout
  if [[ $extra == recipe && ! -d $TDSV_RECIPE/.venv ]]; then python=$(first_python "$has_recipe"); fi
  if [[ -z $python ]]; then
    update_venv "$extra" >&2 || give_up "set-up failed; tdsv needs Python 3.11 or later with venv, and a package index"
    python=$TDSV_RECIPE/.venv/bin/python
  fi
fi
[[ -n $python ]] || python=$(first_python "$has_recipe")
[[ -n $python ]] || python=$(first_python "import tdsv")  # the step will name the missing extra
[[ -n $python ]] || give_up "no Python with tdsv was found; activate the environment in which you installed it"
export TDSV_PYTHON=$python
