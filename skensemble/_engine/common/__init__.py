"""Memory, threads, raw values and other parts that all kernels share."""
