add_library(hopvec_corpus STATIC corpus.c)
target_link_libraries(hopvec_corpus PUBLIC hopvec_support PRIVATE hopvec_warnings)
foreach(name shapes loud churn dead search frontier filter vectors repeats read_ahead)
  hopvec_add_test(test_graph_${name} SOURCES test_${name}.c LIBRARIES hopvec_corpus LABELS graph)
endforeach()
if(NOT HOPVEC_SANITIZE) # It only measures recall, on data that cannot shrink.
  hopvec_add_test(test_graph_heuristics SOURCES test_heuristics.c LIBRARIES hopvec_corpus
                  LABELS graph native)
endif()
if(HOPVEC_ASSERTIONS)
  hopvec_add_test(test_graph_invariants SOURCES test_invariants.c LIBRARIES hopvec_corpus
                  LABELS graph native)
endif()
