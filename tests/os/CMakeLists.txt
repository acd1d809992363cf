hopvec_add_test(test_os_pages SOURCES test_pages.c LABELS os)
hopvec_add_test(test_os_streams SOURCES test_streams.c LIBRARIES hopvec_support LABELS os native)

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  hopvec_add_test(test_os_macos SOURCES test_macos.c LABELS os)
  hopvec_add_test(test_os_limits SOURCES test_limits.c tree.c LABELS os)
  hopvec_add_test(test_os_linux SOURCES test_linux.c tree.c LABELS os)
  hopvec_add_test(test_os_aix SOURCES test_aix.c LABELS os)
  target_include_directories(test_os_aix BEFORE PRIVATE aix)

  add_test(NAME exports COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DSHARED=$<TARGET_FILE:hopvec>
           -DSTATIC=$<TARGET_FILE:hopvec_static> -DSOURCE=${PROJECT_SOURCE_DIR}
           -P ${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake)
  set_tests_properties(exports PROPERTIES LABELS os)
endif()
