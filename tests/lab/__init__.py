"""Real components and stand-ins for the tests and benchmarks."""
