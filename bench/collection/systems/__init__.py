"""The systems that are compared, each with its build settings."""

from .base import System
from .chroma import Chroma
from .hopvec import Hopvec
from .lancedb import LanceGraph, LanceLists
from .zvec import Zvec

LIGHT = 16  # An ef_construction that favours loading over searching.

SYSTEMS: tuple[System, ...] = (
    Hopvec("hopvec"),
    Hopvec("hopvec-light", ef_construction=LIGHT),
    Zvec("zvec-hnsw", "hnsw"),
    Zvec("zvec-hnsw-light", "hnsw", ef_construction=LIGHT),
    Zvec("zvec-vamana", "vamana"),
    LanceGraph("lancedb-hnsw"),
    LanceLists("lancedb-ivf"),
    Chroma("chroma"),
)
