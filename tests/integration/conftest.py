"""The fixtures that every integration test shares."""

import pytest

pytest.register_assert_rewrite("harness")

from harness import Lab, table  # noqa: E402


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as opened:
        yield opened


@pytest.fixture(params=["redis", "memcached"])
def protocol(request):
    return request.param


@pytest.fixture
def fleet(lab):
    """Three Redis servers. A file that needs others has its own `fleet`, which `proxy` then uses."""
    return lab.fleet("redis")


@pytest.fixture
def proxy(lab, fleet):
    return lab.proxy(table(fleet, workers=1))
