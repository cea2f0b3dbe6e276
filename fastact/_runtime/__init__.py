"""Compiled once, for any CPU: the call path, the walks over arrays, threads, memory and the limits on them."""
