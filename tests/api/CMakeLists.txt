foreach(name model host_store allocator cancel hard_cases)
  hopvec_add_test(test_api_${name} SOURCES test_${name}.c LIBRARIES hopvec_support LABELS api)
endforeach()
hopvec_add_test(test_api_threads SOURCES test_threads.c LIBRARIES hopvec_support
                LABELS api threads)
hopvec_add_test(test_api_guest SOURCES test_guest.c LIBRARIES hopvec_support LABELS api native)
