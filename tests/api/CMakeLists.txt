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
foreach(name build rounds)
  hopvec_add_test(test_api_${name} SOURCES test_${name}.c LIBRARIES hopvec_corpus
                  LABELS api threads)
endforeach()
# The hard data once more, in graphs that are built in the other two ways.
foreach(way batch bulk)
  foreach(name shapes heuristics)
    add_test(NAME test_graph_${name}_${way} COMMAND test_graph_${name})
    set_tests_properties(test_graph_${name}_${way} PROPERTIES ENVIRONMENT HOPVEC_TEST_BUILD=${way}
                                                              LABELS "graph;native" TIMEOUT 900)
  endforeach()
endforeach()
