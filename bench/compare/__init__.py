"""hopvec beside its peers: the same files, one thread, one query a call. Run scripts/compare."""
