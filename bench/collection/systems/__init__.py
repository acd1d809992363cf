"""The systems that are compared, each with its build settings."""

from .base import System
from .chroma import Chroma
from .hopvec import Hopvec
from .lancedb import LanceGraph, LanceLists
from .zvec import Zvec

SYSTEMS: tuple[System, ...] = (
    Hopvec("hopvec"),
    Zvec("zvec-hnsw", "hnsw"),
    Zvec("zvec-vamana", "vamana"),
    LanceGraph("lancedb-hnsw"),
    LanceLists("lancedb-ivf"),
    Chroma("chroma"),
)
