"""Compiles kernels with upstream: from Python to Rust, and with cargo on to CUDA text."""

from cubecl.testing._upstream.building import Built, Failure, Job, Upstream
from cubecl.testing._upstream.project import RELEASES

__all__ = ["RELEASES", "Built", "Failure", "Job", "Upstream"]
