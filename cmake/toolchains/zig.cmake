# Cross-compiles with Zig's Clang, for the oldest CPU of the target's family:
#
#   . scripts/zig-env.sh
#   cmake -B build/mac --toolchain cmake/toolchains/zig.cmake -DHOPVEC_ZIG_TARGET=aarch64-macos
#
# Other targets are x86_64-freebsd, x86_64-linux-musl and powerpc64le-linux-gnu.2.28, whose number
# is the oldest glibc to run on.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES HOPVEC_ZIG_TARGET)
if(NOT HOPVEC_ZIG_TARGET MATCHES "^([a-z0-9_]+)-(linux|macos|freebsd)")
  message(FATAL_ERROR "HOPVEC_ZIG_TARGET is '${HOPVEC_ZIG_TARGET}', not a processor followed by "
                      "-linux, -macos or -freebsd")
elseif(CMAKE_MATCH_2 STREQUAL "macos")
  set(CMAKE_SYSTEM_NAME Darwin)
  set(CMAKE_SYSTEM_VERSION 22) # macOS 13, the oldest that Zig has libraries for.
  # CMake insists on this tool. It would run it only to change an installed file's search path.
  set(CMAKE_INSTALL_NAME_TOOL false CACHE FILEPATH "Zig has none")
elseif(CMAKE_MATCH_2 STREQUAL "freebsd")
  set(CMAKE_SYSTEM_NAME FreeBSD)
else()
  set(CMAKE_SYSTEM_NAME Linux)
  # A library that Zig links does not take back its fork handlers, so it must never be unloaded.
  set(CMAKE_MODULE_LINKER_FLAGS_INIT -Wl,-z,nodelete)
  set(CMAKE_SHARED_LINKER_FLAGS_INIT -Wl,-z,nodelete)
endif()
string(REPLACE powerpc ppc CMAKE_SYSTEM_PROCESSOR ${CMAKE_MATCH_1})

set(CMAKE_C_COMPILER ${CMAKE_CURRENT_LIST_DIR}/zig-cc --target=${HOPVEC_ZIG_TARGET})
set(CMAKE_AR $ENV{HOPVEC_ZIG} CACHE FILEPATH "Zig, which is the archiver too")
set(CMAKE_C_ARCHIVE_CREATE "<CMAKE_AR> ar qc <TARGET> <OBJECTS>")
set(CMAKE_C_ARCHIVE_APPEND "<CMAKE_AR> ar q <TARGET> <OBJECTS>")
set(CMAKE_C_ARCHIVE_FINISH "<CMAKE_AR> ranlib <TARGET>")
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF) # Zig's linker has no --dependency-file.

# None of this machine's libraries suits the target. Name the target's in CMAKE_FIND_ROOT_PATH.
list(APPEND CMAKE_FIND_ROOT_PATH ${CMAKE_CURRENT_LIST_DIR})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(ENV{PKG_CONFIG_LIBDIR} ${CMAKE_CURRENT_LIST_DIR})
