# Built by `scripts/compare native`, which fetches hnswlib's headers.
cmake_minimum_required(VERSION 3.18)
project(compare_native LANGUAGES C CXX)

add_subdirectory(../../.. hopvec EXCLUDE_FROM_ALL)
add_executable(compare-native main.cpp)
target_compile_features(compare-native PRIVATE cxx_std_17)
target_include_directories(compare-native SYSTEM PRIVATE ${HNSWLIB_SOURCE_DIR})
target_link_libraries(compare-native PRIVATE hopvec::hopvec_static)

# hnswlib picks its kernels as it compiles, so it gets the flags of its own build. hopvec does not.
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-march=native HAS_MARCH_NATIVE)
target_compile_options(compare-native PRIVATE
  -Wall -Wextra -Ofast $<IF:$<BOOL:${HAS_MARCH_NATIVE}>,-march=native,-mcpu=native>)
