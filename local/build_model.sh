#!/usr/bin/env bash
# Rebuild the bundled English models, in exp/english/systems/, and put them in the package if that is here.
# usage: local/build_model.sh [--corpus-dir DIR] [--systems default] [other options of run.sh]     DIR holds wuw/, an4/ and dspspeech/; else they are downloaded
set -euo pipefail
home=$(dirname "$(dirname "$(readlink -f "$0")")")
if [[ ${1:-} == --help || ${1:-} == -h ]]; then sed -n '2,3s/^# //p' "$0"; exit; fi

"$home/run.sh" --corpus english --systems default,neural --stop-stage 5 --config "$home/local/english.yaml" "$@"
if [[ -d $home/tdsv/models ]]; then
  cp "$home/exp/english/systems/default/model.tdsv" "$home/tdsv/models/english.tdsv"
  if [[ -f $home/exp/english/systems/neural/model.tdsv ]]; then
    cp "$home/exp/english/systems/neural/model.tdsv" "$home/tdsv/models/english-neural.tdsv"
  fi
fi
