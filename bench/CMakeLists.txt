# The benchmark driver. docs/bench-driver.md describes it, and what each folder holds.
# All but main() is a library so that tests can run it under an emulator, which cannot exec.
file(GLOB sources CONFIGURE_DEPENDS shared/*.c workloads/*.c)
add_library(hopvec_workloads STATIC driver.c ${sources})
target_include_directories(hopvec_workloads PRIVATE ${PROJECT_SOURCE_DIR}/simd)
target_link_libraries(hopvec_workloads PRIVATE hopvec_warnings
                      PUBLIC hopvec_cli_support hopvec_truth Threads::Threads)

# The report names the compiler and the flags that the library was built with.
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
set(BUILD_FLAGS "${CMAKE_C_FLAGS} ${CMAKE_C_FLAGS_${build_type}}")
if(HOPVEC_SANITIZE)
  string(APPEND BUILD_FLAGS " -fsanitize=${HOPVEC_SANITIZE}")
endif()
string(STRIP "${BUILD_FLAGS}" BUILD_FLAGS)
configure_file(shared/build_info.h.in build_info.h ESCAPE_QUOTES @ONLY)
target_include_directories(hopvec_workloads PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_executable(hopvec-bench main.c)
target_link_libraries(hopvec-bench PRIVATE hopvec_workloads hopvec_warnings)

if(HOPVEC_INSTALL)
  include(GNUInstallDirs)
  # Its optional libraries may have been found where the loader does not look.
  set_target_properties(hopvec-bench PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS hopvec-bench RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR} OPTIONAL)
endif()
