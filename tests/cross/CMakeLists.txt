# Alone, this passes files from one machine to itself. scripts/test-cross passes them between them.
hopvec_add_test(test_exchange SOURCES test_exchange.c LABELS native)
