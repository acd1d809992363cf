# shellcheck shell=sh
# Sourced from the repository's root: installs the Zig project's compiler, which is Clang with the
# headers and libraries of many systems, and exports what cmake/toolchains/zig.cmake needs.
# The compiler and its cache go to $HOPVEC_ZIG_DIR, by default build/zig.
zig_version=0.15.2
zig_dir=${HOPVEC_ZIG_DIR:-$PWD/build/zig}
zig_venv=$zig_dir/$zig_version
if [ ! -x "$zig_venv/bin/python-zig" ]; then
    echo "Installing Zig $zig_version in $zig_dir" >&2
    python3 -c 'import ensurepip' 2>/dev/null || scripts/need-packages python3-venv
    python3 -m venv "$zig_venv"
    "$zig_venv/bin/pip" install --quiet --disable-pip-version-check "ziglang==$zig_version"
fi
# The program itself, so that each compilation need not start Python.
HOPVEC_ZIG=$("$zig_venv/bin/python" -c 'import ziglang; print(ziglang.__path__[0])')/zig
ZIG_GLOBAL_CACHE_DIR=$(cd "$zig_dir" && pwd)/cache
export HOPVEC_ZIG ZIG_GLOBAL_CACHE_DIR ZIG_LOCAL_CACHE_DIR="$ZIG_GLOBAL_CACHE_DIR"
