"""hopvec.Collection beside other embedded document stores. Run scripts/compare-collection."""
