import numpy as np
import pytest


@pytest.fixture(autouse=True)
def quiet_numpy():
    """The expected values overflow and divide by zero on purpose."""
    with np.errstate(all="ignore"):
        yield
