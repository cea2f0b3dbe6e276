"""Callables that run plainly valid calls at once, and hand any other to their `_call` method in Python."""

cimport numpy as cnp
from cpython.dict cimport PyDict_GetItem
from cpython.ref cimport PyObject
from libc.math cimport fabs

from fastact._kernels.interface cimport ABSENT, FLOAT32, FLOAT64, LOGSUMEXP, Reduction, Storage
from fastact._runtime.arrays cimport plain_float_storage, same_or_apart, storage_of
from fastact._runtime.dispatch cimport compiled_calls_allowed
from fastact._runtime.elementwise cimport Formula, apply_in_place, apply_plain, apply_to_number, apply_with_parameter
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


cdef bint is_moderate(object parameter, object x) noexcept:
    """Whether a parameter is a contiguous array of x's type whose values are zero or far from any limit."""
    cdef Storage storage = plain_float_storage(parameter)
    if storage != plain_float_storage(x) or (storage != FLOAT32 and storage != FLOAT64):
        return False
    if not cnp.PyArray_ISCARRAY_RO(<cnp.ndarray>parameter):
        return False
    cdef const void* data = cnp.PyArray_DATA(<cnp.ndarray>parameter)
    cdef double size
    cdef Py_ssize_t i
    for i in range(cnp.PyArray_SIZE(<cnp.ndarray>parameter)):
        size = fabs((<const float*>data)[i] if storage == FLOAT32 else (<const double*>data)[i])
        if not (1e-7 < size < 1e7 or size == 0):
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
    """f(x, *parameters, out=None, **parameters). `_for_array` is set if the first parameter may be any finite array."""

    cdef public Formula _for_array

    def __call__(self, *arguments, **keywords):
        cdef Formula formula = None
        if arguments and compiled_calls_allowed():
            x, out = arguments[0], keyword(keywords, "out")
            if len(arguments) == 1 and len(keywords) == (out is not None):
                formula = self.default
            elif len(arguments) == 2 and not keywords and self._for_array is not None and is_moderate(arguments[1], x):
                try:
                    return apply_with_parameter(self._for_array, x, arguments[1])
                except ValueError:
                    pass  # The general path names the shapes.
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


cdef inline bint is_last_axis(object axis, cnp.ndarray array) except -1:
    if axis is None:
        return array.ndim == 1
    return type(axis) is int and (axis == -1 or axis == array.ndim - 1)


cdef class RowCall:
    """The softmax family along the last axis: f(x, axis, *, temperature, out), or f(dy, *, y, ...)."""

    cdef Reduction reduction
    cdef bint is_backward

    def _prepare(self, str name) -> None:
        self.reduction, self.is_backward = REDUCTIONS[name], name.endswith("backward")

    def __call__(self, *arguments, **keywords):
        result = None
        if compiled_calls_allowed() and 1 <= len(arguments) <= 2 - self.is_backward:
            result = self.attempt(arguments, keywords)
        return self._call(*arguments, **keywords) if result is None else result

    cdef object attempt(self, tuple arguments, dict keywords):
        x, dy, out, temperature = arguments[0], None, None, 1.0
        axis = arguments[1] if len(arguments) == 2 else None if self.reduction == LOGSUMEXP else -1
        if self.is_backward:
            x, dy = None, x
        for name, value in keywords.items():
            if name == "axis" and len(arguments) == 1:
                axis = value
            elif name == "y" and self.is_backward:
                x = value
            elif name == "out" and self.reduction != LOGSUMEXP:
                out = value
            elif name == "temperature" and self.reduction != LOGSUMEXP:
                temperature = value
            else:
                return None
        if plain_float_storage(x) == ABSENT or not is_rows(x) or not is_last_axis(axis, x):
            return None
        if type(temperature) is not float or not 1e-7 < <double>temperature < 1e7:
            return None
        if self.is_backward and not (is_like(dy, x) and is_rows(dy)):
            return None
        cdef cnp.ndarray values = x
        if out is None:
            out = new_array(values.ndim - (self.reduction == LOGSUMEXP), values.shape, values.descr, False)
        elif not (is_plain_output(out, x) and is_rows(out) and same_or_apart(x, out)):
            return None
        elif dy is not None and not same_or_apart(dy, out):
            return None
        reduce_rows(self.reduction, out, values, dy, temperature)
        return out if (<cnp.ndarray>out).ndim else out[()]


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
