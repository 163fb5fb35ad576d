#!/usr/bin/env bash
# Text-dependent speaker verification on telephone speech, from recordings to a report.
#
#   --corpus NAME      a script in local/: demo (synthetic; the default), wuw, kaldi, ...
#   --corpus-dir DIR   where the corpus is; open corpora are downloaded without it
#   --name NAME        results go to data/NAME and exp/NAME (default: the corpus)
#   --stage N          the first stage to run, 0 to 7 (default: 0)
#   --stop-stage N     the last (default: 7)
#   --systems "A B"    systems of conf/systems.yaml (default: its default_systems)
#   --config FILE      YAML to lay over conf/
#   --nj N             parallel jobs (default: one a core, at most 8)
#   --cmd CMD          where jobs run: local (the default), slurm, or a Kaldi dispatcher such as "queue.pl --mem 2G"
set -euo pipefail

corpus=demo name="" stage=0 stop_stage=7 cmd=local
corpus_options=() options=()

fail() { echo "run.sh: $1; see ./run.sh --help" >&2; exit 2; }

while (($#)); do
  [[ $1 != --*=* ]] || set -- "${1%%=*}" "${1#*=}" "${@:2}"
  case $1 in
    -h | --help) sed -n '2,/^set /s/^# \{0,1\}//p' "$0"; exit ;;
    --corpus) corpus=${2:-} ;;
    --corpus-dir) corpus_options=("$1=${2:-}") ;;
    --name) name=${2:-} ;;
    --stage) stage=${2:-} ;;
    --stop-stage) stop_stage=${2:-} ;;
    --cmd) cmd=${2:-} ;;
    --systems | --config | --nj) options+=("$1=${2:-}") ;;
    *) fail "unknown option $1" ;;
  esac
  [[ -n ${2:-} ]] || fail "$1 needs a value"
  shift 2
done
name=${name:-$corpus}
[[ $stage =~ ^[0-7]$ && $stop_stage =~ ^[0-7]$ && $stage -le $stop_stage ]] || fail "stages run from 0 to 7, the first no later than the last"
[[ $name != */* && $name != .* ]] || fail "--name must be a plain directory name"

home=$(dirname "$0")
steps=$home/steps data=$home/data/$name exp=$home/exp/$name
# shellcheck source=steps/env.sh
source "$steps/env.sh"

wanted() { ((stage <= $1 && $1 <= stop_stage)); }
step() { "$steps/$1.sh" --cmd "$cmd" "${options[@]}" "$data" "$exp"; }

read -r dispatcher _ <<<"$cmd"
[[ $cmd == local || $cmd == slurm ]] || command -v "$dispatcher" >/dev/null || fail "--cmd is local, slurm or a dispatcher on the PATH, not $dispatcher"

# Skip the stages that are up to date, all in one look: starting each step to find that out takes longer.
if [[ -d $data ]] && ((stage < stop_stage)); then
  finished=$("$steps/list_finished.sh" --stage "$stage" --stop-stage "$stop_stage" \
    --corpus "$corpus" "${corpus_options[@]}" "${options[@]}" "$data" "$exp")
  [[ -z $finished ]] || echo "$finished"
  stage=$((stage + $(grep -c '^stage [0-7] .*: up to date$' <<<"$finished" || true)))
fi

if wanted 0; then "$steps/prepare_data.sh" --corpus "$corpus" "${corpus_options[@]}" "${options[@]}" "$data"; fi
if wanted 1; then step make_features; fi  # ark/scp for each front end
if wanted 2; then step train_si; fi       # speaker-independent phone HMMs
if wanted 3; then step align; fi          # alignments and a CTM
if wanted 4; then step compensate; fi     # channel and noise, utterance by utterance
if wanted 5; then step enroll; fi         # back ends, calibration and speaker-dependent models
if wanted 6; then step score; fi          # exp/NAME/scores/SYSTEM.txt
if wanted 7; then step report; fi         # exp/NAME/report/
