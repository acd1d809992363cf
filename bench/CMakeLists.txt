# The workloads are a library so that tests can run them under an emulator, which cannot exec.
add_library(hopvec_workloads STATIC
  beside_writer.c budget.c build.c cache_sweep.c churn.c data.c driver.c ladder.c machine.c
  main_job.c measure.c memory_limit.c population.c scaling.c self_test.c self_test_kernels.c
  soak.c temporary.c)
target_include_directories(hopvec_workloads PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}
                           PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/simd)
target_link_libraries(hopvec_workloads PRIVATE hopvec_warnings
                      PUBLIC hopvec_cli_support hopvec_truth Threads::Threads)

# The report names the compiler and the flags that the library was built with.
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
set(BUILD_FLAGS "${CMAKE_C_FLAGS} ${CMAKE_C_FLAGS_${build_type}}")
if(HOPVEC_SANITIZE)
  string(APPEND BUILD_FLAGS " -fsanitize=${HOPVEC_SANITIZE}")
endif()
string(STRIP "${BUILD_FLAGS}" BUILD_FLAGS)
configure_file(build_info.h.in build_info.h ESCAPE_QUOTES @ONLY)
target_include_directories(hopvec_workloads PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_executable(hopvec-bench main.c)
target_link_libraries(hopvec-bench PRIVATE hopvec_workloads hopvec_warnings)
