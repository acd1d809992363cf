# Compiler settings for every target of the project.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(NOT CMAKE_SYSTEM_NAME STREQUAL "AIX") # AIX takes an export list instead.
  set(CMAKE_C_VISIBILITY_PRESET hidden)
endif()
if(HOPVEC_TOP_LEVEL)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

add_library(hopvec_warnings INTERFACE)
# macOS and the BSDs show all that they have, unless they are asked for a standard.
if(NOT CMAKE_SYSTEM_NAME MATCHES "Darwin|BSD")
  target_compile_definitions(hopvec_warnings INTERFACE _XOPEN_SOURCE=700 _FILE_OFFSET_BITS=64)
endif()
if(CMAKE_SYSTEM_NAME STREQUAL "AIX") # There _XOPEN_SOURCE alone hides _SC_NPROCESSORS_ONLN and more.
  target_compile_definitions(hopvec_warnings INTERFACE _ALL_SOURCE=1)
  set(HOPVEC_LINK_FLAGS " -Wl,-brtl") # For hopvec.pc: without it, -l looks for no libhopvec.so.
endif()
target_compile_options(hopvec_warnings INTERFACE
  -Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes
  $<$<BOOL:${HOPVEC_WERROR}>:-Werror>)

# Apart from HOPVEC_BUILD_TESTS, so that running the tests need not mean installing aborts.
option(HOPVEC_ASSERTIONS "Assert the core's invariants, and abort if one fails" OFF)
if(HOPVEC_ASSERTIONS)
  target_compile_definitions(hopvec_warnings INTERFACE HV_ASSERTIONS)
endif()

if(HOPVEC_SANITIZE)
  add_compile_options(-fsanitize=${HOPVEC_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${HOPVEC_SANITIZE})
endif()
if(HOPVEC_BUILD_FUZZERS)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
