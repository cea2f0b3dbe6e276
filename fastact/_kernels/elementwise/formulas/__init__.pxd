"""Each activation beside its derivative.

Every public function here is given a loop, and its signature describes that loop. `vector` arguments are inputs and
`parameter` arguments are parameters; calls supply both by name. It returns its result, or has a `vector*` for each.
A slope takes every parameter of its activation, used or not, so that they all broadcast.
"""
