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
foreach(name build rounds id_set)
  hopvec_add_test(test_api_${name} SOURCES test_${name}.c LIBRARIES hopvec_corpus
                  LABELS api threads)
endforeach()
# Some of the hard data once more, in graphs that are built in the other two ways. The whole of
# test_graph_shapes would take minutes.
if(NOT HOPVEC_SANITIZE)
  foreach(way batch bulk)
    add_test(NAME test_graph_shapes_${way} COMMAND test_graph_shapes documents*)
    add_test(NAME test_graph_heuristics_${way} COMMAND test_graph_heuristics)
    set_tests_properties(test_graph_shapes_${way} test_graph_heuristics_${way} PROPERTIES
                         ENVIRONMENT HOPVEC_TEST_BUILD=${way} LABELS "graph;native" TIMEOUT 900)
  endforeach()
endif()
