#!/usr/bin/env bash
# A whole bot, from a fresh clone: sets up the serving install in .venv-serve, and runs `plato2 bot` with any options.
set -euo pipefail
if [[ ! ${1:-} =~ ^(telegram|discord|qq)$ ]]; then
    echo "usage: tools/run_bot.sh telegram|discord|qq STICKERS [options]" >&2
    exit 2
fi
PLATO2_PADDLE=none PLATO2_EXTRAS=$1 source "$(dirname "$0")/setup.sh"
exec plato2 bot "$@"
