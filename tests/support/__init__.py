"""What the tests stand on: real servers on loopback, and a site to run commands in."""

import pytest

pytest.register_assert_rewrite("tests.support.rig")
