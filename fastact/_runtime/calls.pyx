"""Callables that run plainly valid calls at once, and hand any other to their `_call` method in Python."""

cimport numpy as cnp
from cpython.dict cimport PyDict_GetItem
from cpython.ref cimport PyObject

from fastact._kernels.interface cimport ABSENT, FLOAT32, FLOAT64, Reduction, Storage
from fastact._runtime.arrays cimport plain_float_storage, same_or_apart, storage_of
from fastact._runtime.dispatch cimport compiled_calls_allowed
from fastact._runtime.elementwise cimport Formula, apply_in_place, apply_plain, apply_to_number
from fastact._runtime.memory cimport new_array
from fastact._runtime.reductions cimport reduce_rows

import numpy as np

from fastact._runtime.reductions import REDUCTIONS

cnp.import_array()

cdef object float64 = np.float64, matmul = np.matmul


cdef inline object keyword(dict keywords, str name):
    cdef PyObject* value = PyDict_GetItem(keywords, name)
    return None if value == NULL else <object>value


cdef inline bint is_like(object value, cnp.ndarray model) noexcept:
    return plain_float_storage(value) == storage_of(model) and cnp.PyArray_SAMESHAPE(<cnp.ndarray>value, model)


cdef inline bint is_plain_output(object out, cnp.ndarray model) noexcept:
    return out is None or (is_like(out, model) and cnp.PyArray_ISWRITEABLE(<cnp.ndarray>out))


cdef inline bint is_plain_integer(object value) noexcept:
    return (cnp.PyArray_CheckExact(value) and cnp.PyArray_ISINTEGER(<cnp.ndarray>value)
            and cnp.PyArray_ISNOTSWAPPED(<cnp.ndarray>value) and cnp.PyArray_NDIM(<cnp.ndarray>value) > 0)


cdef inline bint are_scalars(object values) except -1:
    for value in values:
        if not isinstance(value, (float, int, str)):
            return False
    return True


cdef class Call:
    """`_formula_for(*parameters, **parameters)` gives a Formula, or None where only Python can decide."""

    cdef Formula default

    cdef inline Formula formula(self, tuple parameters, dict keywords):
        if parameters or keywords:
            if not (are_scalars(parameters) and are_scalars(keywords.values())):
                return None
            return self._formula_for(*parameters, **keywords)
        return self.default

    def _prepare(self) -> None:
        self.default = self._formula_for()


cdef inline dict without(dict keywords, object first, object out, tuple names):
    """The keywords that are parameters, given the values of two that are not."""
    if len(keywords) == (first is not None) + (out is not None):
        return None
    return {name: value for name, value in keywords.items() if name not in names}


cdef class ElementwiseCall(Call):
    """f(x, *parameters, out=None, **parameters)"""

    def __call__(self, *arguments, **keywords):
        cdef Formula formula = None
        if arguments and compiled_calls_allowed():
            x, out = arguments[0], keyword(keywords, "out")
            if len(arguments) == 1 and len(keywords) == (out is not None):
                formula = self.default
            else:
                formula = self.formula(arguments[1:], without(keywords, None, out, ("out",)) or {})
            if formula is not None:
                if plain_float_storage(x) != ABSENT:
                    if is_plain_output(out, x):
                        return apply_plain(formula, x, None, None, out)
                elif out is None:
                    if type(x) is float or type(x) is float64:
                        return float64(apply_to_number(formula, x))
                    if is_plain_integer(x):
                        return apply_plain(formula, x, None, None, None)
        return self._call(*arguments, **keywords)


cdef class BackwardCall(Call):
    """f(dy, *, x=None, y=None, out=None, **parameters). `_from_y` is the Call that takes y."""

    cdef public Call _from_y

    def __call__(self, *arguments, **keywords):
        cdef Call slope = self
        cdef Formula formula
        if len(arguments) == 1 and compiled_calls_allowed():
            dy, at, out, names = arguments[0], keyword(keywords, "x"), keyword(keywords, "out"), ("x", "out")
            if at is None:
                slope, at, names = self._from_y, keyword(keywords, "y"), ("y", "out")
            if slope is not None and plain_float_storage(at) != ABSENT and is_like(dy, at) and is_plain_output(out, at):
                parameters = without(keywords, at, out, names)
                formula = slope.default if parameters is None else slope.formula((), parameters)
                if formula is not None:
                    return apply_plain(formula, at, dy, None, out)
        return self._call(*arguments, **keywords)


cdef class GatedCall(Call):
    """f(gate, value), or backward f(dy, *, gate, value)"""

    cdef Formula slope

    def _prepare(self, str formula, bint is_backward=False) -> None:
        self.default = Formula(formula, ())
        self.slope = Formula(f"{formula}_slope", ()) if is_backward else None

    def __call__(self, *arguments, **keywords):
        if not compiled_calls_allowed():
            pass
        elif self.slope is None and len(arguments) == 2 and not keywords:
            gate, value = arguments
            if plain_float_storage(gate) != ABSENT and is_like(value, gate):
                return apply_plain(self.default, gate, value, None, None)
        elif self.slope is not None and len(arguments) == 1 and len(keywords) == 2:
            dy, gate, value = arguments[0], keyword(keywords, "gate"), keyword(keywords, "value")
            if plain_float_storage(gate) != ABSENT and is_like(value, gate) and is_like(dy, gate):
                return apply_plain(self.slope, gate, value, dy, None), apply_plain(self.default, gate, dy, None, None)
        return self._call(*arguments, **keywords)


cdef inline bint is_rows(object value) noexcept:
    return cnp.PyArray_IS_C_CONTIGUOUS(<cnp.ndarray>value) and cnp.PyArray_SIZE(<cnp.ndarray>value) > 0


cdef class RowCall:
    """f(x, axis=-1, *, out=None), or backward f(dy, *, y, axis=-1, out=None), along the last axis."""

    cdef Reduction reduction
    cdef bint is_backward

    def _prepare(self, str name) -> None:
        self.reduction, self.is_backward = REDUCTIONS[name], name.endswith("backward")

    def __call__(self, *arguments, **keywords):
        cdef cnp.ndarray values, gradient = None, result
        cdef Py_ssize_t known = self.is_backward
        if not (compiled_calls_allowed() and 1 <= len(arguments) <= 2 - self.is_backward):
            return self._call(*arguments, **keywords)
        x, axis, out = arguments[0], -1, None
        if len(arguments) == 2:
            axis = arguments[1]
        elif "axis" in keywords:
            axis, known = keywords["axis"], known + 1
        if keywords:
            out = keyword(keywords, "out")
        if self.is_backward:
            x = keyword(keywords, "y")
        if len(keywords) != known + (out is not None) or plain_float_storage(x) == ABSENT or not is_rows(x):
            return self._call(*arguments, **keywords)
        values = x
        if type(axis) is not int or (axis != -1 and axis != values.ndim - 1) or not is_plain_output(out, values):
            return self._call(*arguments, **keywords)
        if self.is_backward:
            if not (is_like(arguments[0], values) and is_rows(arguments[0])):
                return self._call(*arguments, **keywords)
            gradient = arguments[0]
        result = out
        if out is None:
            result = new_array(values.ndim, values.shape, values.descr, False)
        elif not (is_rows(out) and same_or_apart(values, out) and (gradient is None or same_or_apart(gradient, out))):
            return self._call(*arguments, **keywords)
        reduce_rows(self.reduction, result, values, gradient)
        return result


cdef class DenseCall:
    """f(x, weights, bias=None, activation=None)"""

    cdef dict by_name

    def _prepare(self, dict by_name) -> None:
        self.by_name = by_name

    cdef Formula formula(self, object activation):
        if activation is None or type(activation) is str:
            activation = self.by_name.get(activation)
        return (<ElementwiseCall>activation).default if isinstance(activation, ElementwiseCall) else None

    def __call__(self, *arguments, **keywords):
        cdef Py_ssize_t count = len(arguments), known = 0
        cdef Storage storage
        cdef Formula formula
        cdef cnp.ndarray product
        if 2 <= count <= 4 and compiled_calls_allowed():
            x, weights = arguments[0], arguments[1]
            bias = arguments[2] if count > 2 else keyword(keywords, "bias")
            activation = arguments[3] if count > 3 else keyword(keywords, "activation")
            known = (count < 3 and bias is not None) + (count < 4 and activation is not None)
            storage, formula = plain_float_storage(x), self.formula(activation)
            if (len(keywords) == known and formula is not None and (storage == FLOAT32 or storage == FLOAT64)
                    and plain_float_storage(weights) == storage and is_layer(x, weights, bias, storage)):
                product = matmul(x, weights)
                if is_rows(product):
                    apply_in_place(formula, product, bias)
                    return product
        return self._call(*arguments, **keywords)


cdef inline bint is_layer(cnp.ndarray x, cnp.ndarray weights, object bias, Storage storage) noexcept:
    if weights.ndim != 2 or weights.shape[0] != x.shape[x.ndim - 1]:
        return False
    if x.ndim > 2 and not cnp.PyArray_IS_C_CONTIGUOUS(x):
        return False  # The product would take the same order.
    return bias is None or (
        plain_float_storage(bias) == storage and (<cnp.ndarray>bias).ndim == 1 and is_rows(bias)
        and (<cnp.ndarray>bias).shape[0] == weights.shape[1])
