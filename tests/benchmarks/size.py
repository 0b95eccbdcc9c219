"""The size of the binary that the packages ship."""

from collections.abc import Iterator
from pathlib import Path

from lab.base import binary
from lab.bench import Row, megabytes


def measure(scratch: Path) -> Iterator[Row]:
    size = binary().stat().st_size
    yield Row("Stripped binary", megabytes(size), target="under 15 MB", met=size < 15e6)
