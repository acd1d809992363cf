# The extension hopvec._core, with the library linked in. pip builds it through pyproject.toml.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)

python_add_library(_core MODULE WITH_SOABI
  src/batches.c src/call.c src/cursor.c src/errors.c src/handle.c src/handle_type.c
  src/id_set.c src/module.c src/predicate.c src/search.c)
target_link_libraries(_core PRIVATE hopvec_static hopvec_warnings Python::NumPy)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # Another libhopvec in the process, such as SQLite's extension, must not mix with this one.
  target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
endif()
if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION hopvec)
endif()
