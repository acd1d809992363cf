foreach(name model host_store allocator cancel hard_cases sketch_bits)
  hopvec_add_test(test_api_${name} SOURCES test_${name}.c LIBRARIES hopvec_support LABELS api)
endforeach()
foreach(name threads moves)
  hopvec_add_test(test_api_${name} SOURCES test_${name}.c LIBRARIES hopvec_support
                  LABELS api threads)
endforeach()
foreach(name guest fork)
  hopvec_add_test(test_api_${name} SOURCES test_${name}.c LIBRARIES hopvec_support
                  LABELS api native)
endforeach()
hopvec_add_test(test_api_recall SOURCES test_recall.c LIBRARIES hopvec_corpus LABELS api)
