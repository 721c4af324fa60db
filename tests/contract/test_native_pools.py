import numpy  # noqa: F401  # It loads BLAS.
from threadpoolctl import threadpool_limits

from automl_forest.contract.native_pools import native_pools, one_blas_thread


def blas_threads():
    return {pool["num_threads"] for pool in native_pools().select(user_api="blas").info()}


def test_callers_that_overlap_leave_the_limit_as_they_found_it():
    with threadpool_limits(2):
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == {2}
