foreach(name named_sets truth)
  hopvec_add_test(test_${name} SOURCES test_${name}.c LIBRARIES hopvec_fixture hopvec_truth
                  LABELS datasets)
endforeach()
