# shellcheck shell=sh disable=SC2034
# Sourced from the repository's root, by the scripts that make and test wheels.
glibc=2.28

# Takes a processor as wheels name it. Sets $platform, the wheel's tag; $triple, the GNU name of its
# system; and $root, a tree with that system's Python and libraries, which is empty for this machine.
choose_target() {
    case $1 in
    x86_64) triple=x86_64-linux-gnu architecture=amd64 ;;
    aarch64) triple=aarch64-linux-gnu architecture=arm64 ;;
    ppc64le) triple=powerpc64le-linux-gnu architecture=ppc64el ;;
    *) echo "There are wheels for x86_64, aarch64 and ppc64le, not for $1." >&2 && exit 2 ;;
    esac
    platform=manylinux_$(echo $glibc | tr . _)_$1
    if [ "$1" = "$(uname -m)" ]; then
        root=
        scripts/need-packages libsqlite3-dev zlib1g-dev
    else
        root=$PWD/build/roots/$1
        scripts/debian-root "$architecture" "$root" libsqlite3-dev zlib1g-dev libpython3-dev \
            python3-numpy
    fi
}
