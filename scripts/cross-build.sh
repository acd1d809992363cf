# shellcheck shell=bash disable=SC2154
# Sourced by the scripts that build for other systems, once they have set $out to their folder.

# Shows a command's output only if it fails.
quietly() {
    "$@" >"$out/log" 2>&1 || { cat "$out/log"; return 1; }
}

# Debian has no cmocka for big-endian POWER or musl. This puts Debian's source in $out/cmocka, fetched
# with private package lists.
fetch_cmocka() {
    local apt=$out/apt
    [ ! -d "$out/cmocka" ] || return 0
    echo "Fetching cmocka's source"
    rm -rf "$apt"
    mkdir -p "$apt"/{parts,lists/partial,cache,source}
    for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
        grep -qsE '/(debian|ubuntu)' "$file" || continue
        sed -E 's/^deb /deb-src /; s/^Types:.*/Types: deb-src/' "$file" >"$apt/parts/${file##*/}"
    done
    local options=(-o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$apt/parts"
        -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt/cache")
    quietly apt-get "${options[@]}" update || true # Only one source needs to answer.
    (cd "$apt" && quietly apt-get "${options[@]}" source --download-only cmocka)
    tar -xf "$apt"/cmocka_*.orig.tar.?z -C "$apt/source" --strip-components=1
    mv "$apt/source" "$out/cmocka"
    rm -rf "$apt"
}

# Takes a name for the build, then CMake's options for its compiler. Sets $with_cmocka to the options
# that point our build at it.
build_cmocka() {
    local folder=$out/cmocka-$1
    local library=$folder/src/libcmocka-static.a
    with_cmocka=(-DCMOCKA_INCLUDE_DIR="$out/cmocka/include" -DCMOCKA_LIBRARY="$library")
    [ ! -f "$library" ] || return 0
    fetch_cmocka
    quietly cmake -S "$out/cmocka" -B "$folder" -G Ninja -DWITH_STATIC_LIB=ON -DWITH_EXAMPLES=OFF \
        "${@:2}"
    quietly cmake --build "$folder" --target cmocka-static
}
