foreach(name hdf5 parts workloads)
  hopvec_add_test(test_bench_${name} SOURCES test_${name}.c
                  LIBRARIES hopvec_fixture hopvec_workloads LABELS bench)
endforeach()
# It checks the process's CPU time, to which OpenBLAS's threads add as they spin after loading.
set_tests_properties(test_bench_parts PROPERTIES ENVIRONMENT OPENBLAS_NUM_THREADS=1)

# The driver starts itself again, which a program under an emulator cannot.
if(NOT CMAKE_CROSSCOMPILING)
  add_dependencies(test_bench_workloads hopvec-bench)
  target_compile_definitions(test_bench_workloads PRIVATE DRIVER_PATH="$<TARGET_FILE:hopvec-bench>")
endif()
