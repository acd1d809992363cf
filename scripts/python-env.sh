# shellcheck shell=sh
# Sourced from the repository's root: sets $venv to a virtual environment, made if need be.
# HOPVEC_VENV names another folder for it. PYTHON names another interpreter, which gets its own.
python=${PYTHON:-python3}
venv=$PWD/build/venv${PYTHON:+-$(command -v "$PYTHON" | cksum | cut -d' ' -f1)}
venv=${HOPVEC_VENV:-$venv}
if [ ! -x "$venv/bin/pip" ]; then
    "$python" -c 'import ensurepip, os, sysconfig
os.stat(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null ||
        scripts/need-packages python3-dev python3-venv
    "$python" -m venv "$venv"
fi
export PIP_DISABLE_PIP_VERSION_CHECK=1
