from threadpoolctl import threadpool_info, threadpool_limits

from windahead import parallel


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_matrix_products_get_one_thread_until_the_last_user_leaves():
    import numpy  # noqa: F401  (loads the library that is limited)

    with threadpool_limits(2, "blas"):
        with parallel.one_blas_thread:
            with parallel.one_blas_thread:
                pass
            assert blas_threads() == {1}
        assert blas_threads() == {2}
