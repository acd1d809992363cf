"""The time that the binding adds to a search: one query a call, less the same in a batch.

Run it as `python bench/compare/overhead.py`.
"""

import statistics
import timeit

import numpy as np

import hopvec

BATCH = 200
REPEATS = 25
RUNS = 9


def main() -> None:
    vectors = np.random.default_rng(1).normal(size=(BATCH, 768)).astype(np.float32)
    index = hopvec.Index(768)
    index.add(range(10), vectors[:10])

    def microseconds(statement: str, queries: object) -> float:
        names = {"index": index, "queries": queries}
        return timeit.timeit(statement, number=REPEATS, globals=names) / REPEATS / BATCH * 1e6

    for dtype in (np.float32, np.float64):
        added = [
            microseconds("for q in queries: index.search(q, k=10)", list(vectors.astype(dtype)))
            - microseconds("index.search_batch(queries, k=10)", vectors)
            for _ in range(RUNS)
        ]
        print(f"{np.dtype(dtype)} query: adds {statistics.median(added):.2f} µs")


if __name__ == "__main__":
    main()
