#!/usr/bin/env bash
# Stage 6; see --help.
# shellcheck source=steps/env.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/env.sh"
exec "$python" -m tdsv.commands.stage score "$@"
