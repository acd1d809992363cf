# shellcheck shell=sh
# Sourced from the repository's root: sets $venv to a virtual environment, made if need be.
# HOPVEC_VENV names another folder for it, and PYTHON another interpreter.
venv=${HOPVEC_VENV:-$PWD/build/venv}
python=${PYTHON:-python3}
if [ ! -x "$venv/bin/pip" ]; then
    "$python" -c 'import ensurepip, os, sysconfig
os.stat(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null ||
        scripts/need-packages python3-dev python3-venv
    "$python" -m venv "$venv"
fi
export PIP_DISABLE_PIP_VERSION_CHECK=1
