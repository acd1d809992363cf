# What the SQLite and MariaDB bindings share.
add_library(hopvec_sql_common STATIC error.c settings.c stats.c vector.c)
target_link_libraries(hopvec_sql_common PUBLIC hopvec_formats hopvec_static hopvec_warnings)

# hopvec_add_sql_module(target name pattern sources...): builds name.so with the library inside,
# exporting only the symbols that match the pattern.
function(hopvec_add_sql_module target name pattern)
  add_library(${target} MODULE ${ARGN})
  target_link_libraries(${target} PRIVATE hopvec_sql_common)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${name})
  if(NOT APPLE AND NOT CMAKE_SYSTEM_NAME STREQUAL "AIX")
    set(script ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
    file(CONFIGURE OUTPUT ${script} CONTENT "{ global: ${pattern}; local: *; };\n")
    target_link_options(${target} PRIVATE "LINKER:--version-script,${script}")
  endif()
  if(HOPVEC_INSTALL)
    include(GNUInstallDirs)
    install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/hopvec)
  endif()
endfunction()

if(HOPVEC_BUILD_TESTS)
  hopvec_add_test(test_sql_common SOURCES test_sql_common.c LIBRARIES hopvec_sql_common LABELS sql)
endif()
