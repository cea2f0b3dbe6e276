"""Vector kernels, built once for each instruction set and precision from the same sources."""
