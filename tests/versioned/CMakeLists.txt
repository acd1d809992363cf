add_library(hopvec_versioned_host STATIC fixture.c protocol.c tables.c)
target_link_libraries(hopvec_versioned_host PUBLIC hopvec_versioned hopvec_support
                      PRIVATE hopvec_warnings)

# Two tests have their own copy of one of the layer's files, so that they can act in mid-call.
set(layer ${PROJECT_SOURCE_DIR}/bindings/versioned)
set_source_files_properties(${layer}/file.c PROPERTIES
                            COMPILE_DEFINITIONS hopvec_commit=interrupted_commit)
set_source_files_properties(${layer}/review.c PROPERTIES
                            COMPILE_DEFINITIONS hopvec_remove=interrupted_remove)
hopvec_add_test(test_versioned_model SOURCES test_model.c server.c ${layer}/file.c
                LIBRARIES hopvec_versioned_host LABELS versioned)
hopvec_add_test(test_versioned_review SOURCES test_review.c ${layer}/review.c
                LIBRARIES hopvec_versioned_host LABELS versioned threads)

hopvec_add_test(test_versioned_files SOURCES test_files.c LIBRARIES hopvec_versioned_host
                LABELS versioned)
foreach(name repair keeper load threads)
  hopvec_add_test(test_versioned_${name} SOURCES test_${name}.c LIBRARIES hopvec_versioned_host
                  LABELS versioned threads)
endforeach()
