# The layer for transactional hosts. It is built only for a target that links it.
add_library(hopvec_versioned STATIC EXCLUDE_FROM_ALL
            file.c folder.c index.c load.c registry.c repair.c review.c stamps.c support.c
            suspects.c)
target_include_directories(hopvec_versioned PUBLIC ${PROJECT_SOURCE_DIR}
                           PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(hopvec_versioned PUBLIC hopvec_static PRIVATE hopvec_warnings)
add_library(hopvec::versioned ALIAS hopvec_versioned)
