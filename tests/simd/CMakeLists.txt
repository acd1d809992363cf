foreach(topic distances sketches checksum dispatch)
  hopvec_add_test(test_simd_${topic} SOURCES test_${topic}.c fixtures.c LABELS simd)
endforeach()
