from typing import Any

# The modules here are compiled, and private.
def __getattr__(name: str) -> Any: ...
