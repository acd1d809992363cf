cmake_minimum_required(VERSION 3.18)
if(CMAKE_HOST_SYSTEM_NAME STREQUAL "AIX" AND CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  include(cmake/toolchains/aix.cmake) # The 64-bit flags must precede the compiler tests.
endif()
project(hopvec VERSION 1.0.0 DESCRIPTION "Updatable HNSW vector search" LANGUAGES C)

# Under add_subdirectory only the library is built.
string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" HOPVEC_TOP_LEVEL)
option(HOPVEC_BUILD_TOOLS "Build the command line and the benchmark driver" ${HOPVEC_TOP_LEVEL})
option(HOPVEC_INSTALL "Add the install rules" ${HOPVEC_TOP_LEVEL})
option(HOPVEC_BUILD_TESTS "Build the tests (needs cmocka)" OFF)
option(HOPVEC_BUILD_FUZZERS "Build the libFuzzer targets (needs Clang)" OFF)
option(HOPVEC_BUILD_SQLITE "Build the SQLite extension" OFF)
option(HOPVEC_BUILD_MARIADB "Build the MariaDB functions" OFF)
option(HOPVEC_BUILD_PYTHON "Build the Python extension (pip sets this)" OFF)
option(HOPVEC_WERROR "Treat warnings as errors" OFF)
set(HOPVEC_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

if(HOPVEC_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/Flags.cmake)
add_subdirectory(src)

if(HOPVEC_BUILD_TESTS)
  enable_testing()
  include(cmake/Testing.cmake)
endif()

function(hopvec_add_folders condition)
  foreach(folder IN LISTS ARGN)
    if(${condition} AND EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
      add_subdirectory(${folder})
    endif()
  endforeach()
endfunction()
hopvec_add_folders(HOPVEC_BUILD_TOOLS datasets bench cli)
hopvec_add_folders(HOPVEC_BUILD_SQLITE bindings/sqlite)
hopvec_add_folders(HOPVEC_BUILD_MARIADB bindings/mariadb)
hopvec_add_folders(HOPVEC_BUILD_PYTHON bindings/python)
hopvec_add_folders(HOPVEC_BUILD_TESTS tests/simd tests/os tests/store tests/cache tests/graph
                   tests/api tests/cross tests/datasets tests/cli tests/bench tests/released)

if(HOPVEC_INSTALL)
  include(cmake/Install.cmake OPTIONAL)
endif()
