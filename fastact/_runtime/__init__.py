"""Compiled once, for any CPU: the call path, the walk over arrays, threads and memory."""
