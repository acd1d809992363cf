# The extension hopvec._core, with the library linked in, and what else a wheel holds. pip builds it
# through pyproject.toml.
find_package(Python 3.10 REQUIRED
             COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT} NumPy)
if(SKBUILD_SABI_VERSION)
  set(stable_abi USE_SABI ${SKBUILD_SABI_VERSION})
endif()

python_add_library(_core MODULE WITH_SOABI ${stable_abi}
  src/batches.c src/call.c src/cursor.c src/errors.c src/handle.c src/handle_type.c
  src/id_set.c src/module.c src/predicate.c src/search.c src/type.c)
target_link_libraries(_core PRIVATE hopvec_static hopvec_warnings Python::NumPy)
# Debian's python3-numpy puts its own headers among Python's, where they would hide these.
target_include_directories(_core SYSTEM BEFORE PRIVATE ${Python_NumPy_INCLUDE_DIRS})
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # Another libhopvec in the process, such as SQLite's extension, must not mix with this one.
  set(script ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
  file(CONFIGURE OUTPUT ${script} CONTENT "{ global: PyInit__core; local: *; };\n")
  target_link_options(_core PRIVATE "LINKER:--version-script,${script}")
endif()

if(NOT SKBUILD)
  return()
endif()
add_custom_target(hopvec_wheel)
add_dependencies(hopvec_wheel _core)
install(TARGETS _core LIBRARY DESTINATION hopvec)
if(HOPVEC_BUILD_TOOLS)
  add_dependencies(hopvec_wheel hopvec_cli)
  # The program itself goes on the PATH, with no Python in front of it.
  install(TARGETS hopvec_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
if(HOPVEC_BUILD_SQLITE)
  add_dependencies(hopvec_wheel hopvec_sqlite)
  # Beside the modules it would pass for one. hopvec/sqlite.py says why there are two.
  install(TARGETS hopvec_sqlite LIBRARY DESTINATION hopvec/lib)
  install(TARGETS hopvec_sqlite LIBRARY DESTINATION hopvec/lib/apsw)
endif()
