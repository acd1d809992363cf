# A scratch folder and a way to run a program's main(), for the tests of all the tools.
add_library(hopvec_fixture STATIC fixture.c)
target_include_directories(hopvec_fixture SYSTEM PRIVATE ${CMOCKA_INCLUDE_DIR})
target_link_libraries(hopvec_fixture PRIVATE hopvec_warnings ${CMOCKA_LIBRARY}
                      PUBLIC hopvec_formats)

foreach(name binary_formats text_formats text_values word_vectors writer)
  hopvec_add_test(test_${name} SOURCES test_${name}.c LIBRARIES hopvec_fixture LABELS formats)
endforeach()
hopvec_add_test(test_awkward_tables SOURCES test_awkward_tables.c awkward_table.c
                LIBRARIES hopvec_fixture LABELS formats)

if(HOPVEC_BUILD_FUZZERS)
  foreach(kind binary csv ids jsonl words)
    add_executable(fuzz_${kind}_reader fuzz_readers.c)
    string(TOUPPER ${kind} upper)
    target_compile_definitions(fuzz_${kind}_reader PRIVATE FUZZ_${upper})
    target_link_libraries(fuzz_${kind}_reader PRIVATE hopvec_formats hopvec_warnings)
    target_link_options(fuzz_${kind}_reader PRIVATE -fsanitize=fuzzer)
  endforeach()
endif()
