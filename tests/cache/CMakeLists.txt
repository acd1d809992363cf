foreach(name pool budget pressure)
  hopvec_add_test(test_cache_${name} SOURCES test_${name}.c LIBRARIES hopvec_corpus LABELS cache)
endforeach()
hopvec_add_test(test_cache_threads SOURCES test_threads.c LIBRARIES hopvec_corpus
                LABELS cache threads)
hopvec_add_test(test_cache_places SOURCES test_places.c LIBRARIES hopvec_corpus LABELS cache native)
