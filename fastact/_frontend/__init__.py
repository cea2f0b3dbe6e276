"""The one way in and out: a function declares its operands, and this checks, types, unwraps and wraps them."""
