#!/usr/bin/env bash
# Fetch a public corpus ahead of stage 0, as for a cluster whose nodes are offline; see --help.
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
# shellcheck source=steps/env.sh
source "$here/../steps/env.sh"
exec "$python" -m tdsv.commands.download_corpus "$@"
