# What the store and API tests share.
add_library(hopvec_support STATIC support.c contents.c faults.c host.c)
target_include_directories(hopvec_support PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/simd
                                                 ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(hopvec_support SYSTEM PUBLIC ${CMOCKA_INCLUDE_DIR})
target_link_libraries(hopvec_support PUBLIC hopvec_static ${CMOCKA_LIBRARY} PRIVATE hopvec_warnings)
