"""dephase beside its peers: CPU seconds, memory and accuracy. ``python -m benchmarks --help`` explains."""
