"""The fixtures that every integration test shares."""

import pytest

pytest.register_assert_rewrite("harness")

from harness import Lab  # noqa: E402


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as opened:
        yield opened


@pytest.fixture(params=["redis", "memcached"])
def protocol(request):
    return request.param
