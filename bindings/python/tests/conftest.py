import numpy as np
import pytest
from hypothesis import settings

import hopvec

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def vectors():
    return np.random.default_rng(1).normal(size=(500, 16)).astype(np.float32)


@pytest.fixture
def index(vectors):
    with hopvec.Index(16) as index:
        index.add(range(len(vectors)), vectors)
        yield index


@pytest.fixture
def path(tmp_path):
    return tmp_path / "test.hopvec"
