# shellcheck shell=bash
# Sourced by the checks of bindings/mariadb-server, whose files are read as one unit because
# MariaDB's headers take seconds each time. No two of them may therefore define the same name.

# Usage: write_server_unit FOLDER FILE...
# Sets $unit to a new file in FOLDER that includes the others, and $server_flags to what it is
# compiled with from the repository's root. Clang's analyser looks into included files only if the
# unit has this name.
write_server_unit() {
    local headers=build/mariadb-headers
    unit=$1/UnifiedSource.cpp
    printf '#include "%s" // NOLINT(bugprone-suspicious-include)\n' "${@:2}" >"$unit"
    server_flags=(-std=gnu++17 -DMYSQL_SERVER -DHAVE_CONFIG_H -DDBUG_OFF -I. -Iinclude
        -isystem "$headers/generated" -isystem "$headers/include" -isystem "$headers/sql")
    scripts/need-packages libpcre2-dev && scripts/debian-mariadb headers "$headers"
}
