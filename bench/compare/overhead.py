"""Bounds the time that the binding adds to a search: all that a call takes on an empty index.

Run it as `python bench/compare/overhead.py`.
"""

import statistics
import timeit

import numpy as np

import hopvec

CALLS = 20_000


def main() -> None:
    index = hopvec.Index(768)
    for dtype in (np.float32, np.float64):
        names = {"index": index, "query": np.ones(768, dtype)}
        runs = timeit.repeat("index.search(query, k=10)", number=CALLS, repeat=5, globals=names)
        print(f"{np.dtype(dtype)} query: {statistics.median(runs) / CALLS * 1e6:.2f} µs a call")


if __name__ == "__main__":
    main()
