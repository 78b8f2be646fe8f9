"""Time regress beside its peers: `python -m benchmarks [names] [--rows N ...]`.

Each of `MODULES` has a `TITLE` and a list of `JOBS`. `core.py` is the pattern to follow.
"""

import os

MODULES = (
    "core",
    "shapes",
    "covariances",
    "panel_iv",
    "instruments",
    "effects",
    "data_problems",
    "missing",
    "assumptions",
    "reporting",
    "growth",
)
THREADS = 2

# Libraries read these once, on import, and R inherits them.
for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON"):
    os.environ[f"{pool}_NUM_THREADS"] = str(THREADS)
os.environ["POLARS_MAX_THREADS"] = os.environ["VECLIB_MAXIMUM_THREADS"] = str(THREADS)
# On a busy machine, threads that spin while they wait make fixest many times slower than it is.
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
