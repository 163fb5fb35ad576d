#!/usr/bin/env bash
# Which stages have nothing to do; see --help.
# shellcheck source=steps/env.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/env.sh"
exec "$python" -m tdsv.commands.list_finished "$@"
