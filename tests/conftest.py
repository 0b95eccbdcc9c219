"""Loads every module of tests/fixtures, and sorts the tests into groups that can run side by side."""

from pathlib import Path

import pytest

pytest_plugins = [f"fixtures.{path.stem}" for path in sorted(Path(__file__).parent.glob("fixtures/*.py"))]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """test_AREA.py and test_AREA_*.py run in one process, so that they share their costly fixtures."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.path.stem.split("_")[1]))
