"""A fixture for tests that call from Python, and expect messages as the command line words them."""

import pytest

from windahead.errors import typed_as_flags


@pytest.fixture(autouse=True)
def with_flags():
    with typed_as_flags({}):
        yield
