# The promises of each release, which has a folder here. CONTRIBUTING.md describes them.
add_test(NAME released_files COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR}
         -P ${CMAKE_CURRENT_SOURCE_DIR}/check_files.cmake)
set_tests_properties(released_files PROPERTIES LABELS released)

if(CMAKE_CROSSCOMPILING OR HOPVEC_SANITIZE OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()
file(GLOB releases CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} [0-9]*)
foreach(release IN LISTS releases)
  add_test(NAME released_header_${release} COMMAND ${CMAKE_COMMAND} -DCC=${CMAKE_C_COMPILER}
           -DRELEASED=${CMAKE_CURRENT_SOURCE_DIR}/${release} -DSOURCE=${PROJECT_SOURCE_DIR}
           -DLIBRARY=$<TARGET_FILE:hopvec> -DWORK=${CMAKE_CURRENT_BINARY_DIR}/${release}
           -P ${CMAKE_CURRENT_SOURCE_DIR}/check_header.cmake)
  set_tests_properties(released_header_${release} PROPERTIES LABELS released)
endforeach()
