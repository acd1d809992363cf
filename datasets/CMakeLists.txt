# The benchmarks' named data sets.
add_library(hopvec_datasets STATIC dataset.c fashion_mnist.c ref768.c)
target_link_libraries(hopvec_datasets PRIVATE hopvec_warnings PUBLIC hopvec_formats)

# Ground truth stands apart so that only its users load OpenBLAS.
add_library(hopvec_truth STATIC truth.c truth_file.c)
target_link_libraries(hopvec_truth PRIVATE hopvec_warnings Threads::Threads PUBLIC hopvec_datasets)

# A fused multiply-add rounds once where these round twice, and would change the bytes.
set_source_files_properties(ref768.c truth.c PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

option(HOPVEC_USE_ZLIB "Read gzipped Fashion-MNIST, if zlib is found" ON)
option(HOPVEC_USE_OPENBLAS "Compute ground truth with OpenBLAS, if it is found" ON)

# A cross build can find the build machine's copy, so each library must prove that it links.
include(CheckCSourceCompiles)
function(hopvec_use_if_found target name header library call)
  find_path(HOPVEC_${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${library})
  find_library(HOPVEC_${name}_LIBRARY ${library})
  if(NOT HOPVEC_${name}_INCLUDE_DIR OR NOT HOPVEC_${name}_LIBRARY)
    message(STATUS "Building without ${library} (${header})")
    return()
  endif()
  set(CMAKE_REQUIRED_INCLUDES ${HOPVEC_${name}_INCLUDE_DIR})
  set(CMAKE_REQUIRED_LIBRARIES ${HOPVEC_${name}_LIBRARY})
  check_c_source_compiles("#include <${header}>\nint main(void) { return !${call}; }"
                          HOPVEC_${name}_LINKS)
  if(HOPVEC_${name}_LINKS)
    target_compile_definitions(${target} PRIVATE HOPVEC_HAVE_${name})
    target_include_directories(${target} SYSTEM PRIVATE ${HOPVEC_${name}_INCLUDE_DIR})
    target_link_libraries(${target} PRIVATE ${HOPVEC_${name}_LIBRARY})
  endif()
endfunction()

if(HOPVEC_USE_ZLIB)
  hopvec_use_if_found(hopvec_datasets ZLIB zlib.h z "zlibVersion()")
endif()
if(HOPVEC_USE_OPENBLAS)
  hopvec_use_if_found(hopvec_truth OPENBLAS cblas.h openblas "openblas_get_num_threads()")
endif()
