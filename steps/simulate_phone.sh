#!/usr/bin/env bash
# A copy of a data directory, as heard through a simulated phone; see --help.
# shellcheck source=steps/env.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/env.sh"
exec "$python" -m tdsv.commands.simulate_phone "$@"
