#!/usr/bin/env bash
# Error rates, paired comparisons and the report for any score files; see --help.
# shellcheck source=steps/env.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/env.sh"
exec "$python" -m tdsv.commands.report_scores "$@"
