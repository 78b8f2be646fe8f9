import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture
def df():
    """Sixty well-behaved rows, fresh for each test to spoil."""
    from support import make_data  # only after the rewrite hook is registered

    return make_data()
