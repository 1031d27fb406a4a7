#!/usr/bin/env bash
# Makes .venv or brings it up to date. When sourced, it also puts .venv/bin first on PATH.
#
#   PLATO2_DEV=1           adds the tools for tests and checks
#   PLATO2_PYTHON=PATH     the Python to make .venv with
#   PLATO2_PADDLE=BUILD    cpu, cu118, cu126…, in place of the build that suits this machine; or none, for the serving
#                          install, which goes into .venv-serve
#   PLATO2_EXTRAS=A,B      adds these extras, such as telegram

plato2_setup() {
    local root python folder=.venv below=13 wanted="3.10, 3.11 or 3.12"
    local candidates=(python3 python3.12 python3.11 python3.10 python)
    if [[ ${PLATO2_PADDLE:-} == none ]]; then
        folder=.venv-serve below=100 wanted="3.10 or newer" candidates+=(python3.13 python3.14)
    fi
    # The real path, as a python3 that is .venv's own could not make .venv anew.
    local probe="import os, sys; print(os.path.realpath(sys.executable)); sys.exit(not (3, 10) <= sys.version_info < (3, $below))"
    root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd -P) || return
    [[ -z ${PLATO2_PYTHON:-} ]] || candidates=("$PLATO2_PYTHON")
    for python in "${candidates[@]}"; do
        if python=$("$python" -c "$probe" 2>/dev/null); then
            PYTHONPATH=$root "$python" "$root/tools/install.py" >&2 || return
            export VIRTUAL_ENV=$root/$folder PATH=$root/$folder/bin:$PATH
            return
        fi
    done
    echo "plato2: needs Python $wanted, and found none as ${candidates[*]};" \
        "install one, or set PLATO2_PYTHON to its path" >&2
    return 2
}

# A failure ends the script that asked for the set-up, but not a person's shell.
plato2_setup || if [[ $- == *i* ]]; then return 2; else exit 2; fi
