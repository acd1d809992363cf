# What the store and API tests share.
add_library(hopvec_support STATIC support.c contents.c faults.c host.c)
target_include_directories(hopvec_support PUBLIC .. ../../src ../../simd)
target_include_directories(hopvec_support SYSTEM PUBLIC ${CMOCKA_INCLUDE_DIR})
target_link_libraries(hopvec_support PUBLIC hopvec_static ${CMOCKA_LIBRARY} PRIVATE hopvec_warnings)
