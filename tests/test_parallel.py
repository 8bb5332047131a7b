import numpy as np
from threadpoolctl import threadpool_info

from windahead import parallel


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_matrix_products_get_one_thread_from_any_thread_until_the_last_user_leaves():
    np.ones((2, 2)) @ np.ones(2)  # so that the library is loaded
    before = blas_threads()
    with parallel.one_blas_thread:
        with parallel.one_blas_thread:
            pass
        assert blas_threads() == {1}
    assert parallel.each(parallel.one_blas_thread(lambda _: blas_threads()), range(2)) == [{1}, {1}]
    assert blas_threads() == before
