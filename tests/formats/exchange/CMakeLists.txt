foreach(name gzip json_paths)
  hopvec_add_test(test_${name} SOURCES test_${name}.c LIBRARIES hopvec_fixture hopvec_truth
                  LABELS formats)
endforeach()

if(HOPVEC_BUILD_FUZZERS AND HOPVEC_ZLIB_LINKS)
  add_executable(fuzz_exchange_reader fuzz_exchange.c)
  target_link_libraries(fuzz_exchange_reader PRIVATE hopvec_formats hopvec_warnings)
  target_link_options(fuzz_exchange_reader PRIVATE -fsanitize=fuzzer)
endif()
