foreach(name accounts commands failures)
  hopvec_add_test(test_cli_${name} SOURCES test_${name}.c
                  LIBRARIES hopvec_fixture hopvec_commands hopvec_datasets LABELS cli)
endforeach()
