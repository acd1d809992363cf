# The benchmarks' named data sets.
add_library(hopvec_datasets STATIC dataset.c fashion_mnist.c hdf5_set.c ref768.c)
target_link_libraries(hopvec_datasets PRIVATE hopvec_warnings PUBLIC hopvec_formats)

# Ground truth stands apart so that only its users load OpenBLAS.
add_library(hopvec_truth STATIC truth.c truth_file.c)
target_link_libraries(hopvec_truth PRIVATE hopvec_warnings Threads::Threads PUBLIC hopvec_datasets)

# A fused multiply-add rounds once where these round twice, and would change the bytes.
set_source_files_properties(ref768.c truth.c PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

include(${PROJECT_SOURCE_DIR}/cmake/Optional.cmake)

option(HOPVEC_USE_HDF5 "Read data sets in HDF5, if libhdf5 is found" ON)
if(HOPVEC_USE_HDF5)
  find_package(HDF5 QUIET COMPONENTS C)
  hopvec_use_if_it_links(hopvec_datasets HDF5 hdf5.h "H5open()" "${HDF5_INCLUDE_DIRS}"
                         "${HDF5_LIBRARIES}")
  if(HOPVEC_HAVE_HDF5)
    target_sources(hopvec_datasets PRIVATE hdf5_file.c)
  endif()
endif()

option(HOPVEC_USE_OPENBLAS "Compute ground truth with OpenBLAS, if it is found" ON)
if(HOPVEC_USE_OPENBLAS)
  find_path(HOPVEC_OPENBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas)
  find_library(HOPVEC_OPENBLAS_LIBRARY openblas)
  hopvec_use_if_it_links(hopvec_truth OPENBLAS cblas.h "openblas_get_num_threads()"
                         "${HOPVEC_OPENBLAS_INCLUDE_DIR}" "${HOPVEC_OPENBLAS_LIBRARY}")
endif()
