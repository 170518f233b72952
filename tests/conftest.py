import gc
import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

from cubecl._compiler.passes import pipeline
from tests.support.image import temporary_image

pipeline.verifies_every_pass = True
# The tests start many interpreters, and in each NumPy's idle threads would spin for a while.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_configure(config):
    """Keep the tests' kernels out of the user's cache, unless a directory was chosen."""
    if "CUBECL_CACHE_DIR" not in os.environ:
        directory = tempfile.TemporaryDirectory(prefix="cubecl-tests-")
        os.environ["CUBECL_CACHE_DIR"] = directory.name
        config.add_cleanup(directory.cleanup)


def pytest_collection_finish():
    """Spare each garbage collection the test modules and their kernels, which live to the end."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def image():
    with temporary_image() as made:
        yield made
