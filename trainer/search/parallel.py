"""Jobs on joblib's workers, with results that do not depend on the number of cores."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

_get_thread_pools = cache(ThreadpoolController)


def run_jobs(jobs: Sequence[Callable[[], Result]], n_jobs: int | None) -> list[Result]:
    return Parallel(n_jobs)(delayed(_run_single_threaded)(job) for job in jobs)


def limit_to_one_thread() -> AbstractContextManager:
    """BLAS sums in a different order on more threads, which would change the model."""
    return _get_thread_pools().limit(limits=1)


def _run_single_threaded(job: Callable[[], Result]) -> Result:
    with limit_to_one_thread():
        return job()
