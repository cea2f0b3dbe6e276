"""The compiled call path. It reads a function's declaration, and runs any plainly valid call on arrays, lists and
numbers. Every other call goes to the function's `_general` method, which has the errors and the containers."""

cimport numpy as cnp
from cpython.dict cimport PyDict_GetItem, PyDict_Next
from cpython.object cimport PyObject
from libc.math cimport fabs

from fastact._kernels.elementwise cimport interface as slots
from fastact._kernels.interface cimport FLOAT32, FLOAT64, Storage
from fastact._runtime.arrays cimport as_type, is_float, storage_of, working_dtype
from fastact._runtime.dispatch cimport Kernel, compiled_calls_allowed
from fastact._runtime.elementwise cimport run_kernel
from fastact._runtime.operands cimport *
from fastact._runtime.shapes cimport Sizes, clear_sizes, follows, lead

import numpy as np

from fastact._frontend.dtypes import MODERATE, Context, sum_to_shape
from fastact._frontend.operands import REQUIRED, Formula
from fastact._runtime.dispatch import KERNELS

cnp.import_array()


cdef extern from "Python.h":
    object PyObject_Vectorcall(object function, PyObject** arguments, size_t count, PyObject* keywords)
    PyObject** PySequence_Fast_ITEMS(object sequence)

cdef object required = REQUIRED
cdef cnp.dtype float32 = working_dtype(False), float64 = working_dtype(True)
cdef Extent moderate = Extent(-MODERATE[1], MODERATE[1], MODERATE[0], True)
cdef dict contexts = {}

# What checking a call's values has found.
cdef struct Findings:
    bint is_double, has_extreme_array
    unsigned present  # a bit for each operand of data that was given


cdef class Binding:
    """Which of a call's values goes into each slot of a kernel. 0 stands for none."""

    cdef Kernel kernel
    cdef int count
    cdef int sources[slots.OPERANDS]

    def __init__(self, Kernel kernel, dict places):
        extras = [places.get("bias", 0), 0 if "dy" in kernel.inputs else places.get("dy", 0), places.get("where", 0)]
        results = [places.get("out", 0)] * len(kernel.results)
        sources = extras + results + [places[name] for name in kernel.inputs + kernel.parameters]
        self.kernel, self.count = kernel, len(sources)
        for slot, source in enumerate(sources):
            self.sources[slot] = source


cdef Axes axes_from(operand, list names):
    cdef Axes axes
    axes.pattern, axes.has_loop = operand.axes.pattern, operand.axes.has_loop
    axes.count = len(operand.axes.names)
    axes.optional = names.index(operand.axes.optional) if operand.axes.optional else -1
    for i, name in enumerate(operand.axes.names):
        axes.names[i] = names.index(name)
    return axes


cdef Declared declared_from(operand, list names):
    rules = operand.rules
    cdef Extent allowed = Extent(
        max([rule.low for rule in rules], default=-np.inf), min([rule.high for rule in rules], default=np.inf),
        max([rule.smallest for rule in rules], default=0), all([rule.has_zero for rule in rules]))
    return Declared(operand.role, axes_from(operand, names), allowed, operand.leads, operand.default is None,
                    operand.is_threshold, operand.in_working_type, operand.is_weak_as_list, operand.is_one_axis)


cdef inline cnp.dtype wider(cnp.dtype dtype, cnp.ndarray array):
    cdef cnp.dtype own = array.descr if is_float(storage_of(array)) else float64
    if dtype is None or dtype.type_num == own.type_num:
        return own
    return float64 if dtype.itemsize == 8 or own.itemsize == 8 else float32


cdef inline cnp.ndarray narrowed(cnp.ndarray array, cnp.dtype dtype):
    if cnp.PyArray_TYPE(array) == dtype.type_num or dtype.type_num == cnp.NPY_DOUBLE:
        return array
    if is_float(storage_of(array)) and cnp.PyArray_ITEMSIZE(array) < dtype.itemsize:
        return array
    return array.astype(dtype)


cdef inline object rounded_threshold(value, cnp.ndarray x):
    cdef Storage storage = storage_of(x)
    if storage == FLOAT64 or not is_float(storage):
        return value
    if type(value) is float:
        if is_short(value):
            return value
        if storage == FLOAT32:
            return <double><float><double>value if fabs(value) < 1e38 else None
        return float(x.dtype.type(value)) if fabs(value) < 65504 else None
    cdef Extent found
    parameter_of(value, &found)
    return as_type(value, x.descr) if -65504 < found.low and found.high < 65504 else None


cdef class CompiledCall:
    # A call's values are a list: a place for its Context, and then the operands in their declared order.
    cdef Declared declared[MOST_OPERANDS]
    cdef int count, positional, out, where, axis
    cdef unsigned settings  # a bit for each parameter and choice
    cdef bint is_elementwise, is_usable
    cdef list defaults, choices
    cdef dict places, bindings
    cdef tuple keywords, gradients
    cdef object body, kernel
    cdef list usual  # by which operands are present: the binding when no setting is given

    def _prepare(self, declaration) -> None:
        operands = declaration.operands
        names = sorted({name for operand in operands for name in operand.axes.names})
        self.count = 1 + len(operands)
        if self.count > MOST_OPERANDS or len(names) > MOST_NAMED_AXES:
            raise TypeError(f"{declaration.name} has too many operands or named axes")
        self.places = {operand.name: place for place, operand in enumerate(operands, 1)}
        self.defaults = [None] + [operand.default for operand in operands]
        self.choices = [None] + [operand.choices for operand in operands]
        self.keywords = tuple([operand.name for operand in operands if operand.by_name])
        self.positional = len(operands) - len(self.keywords)
        self.out, self.where = self.places.get("out", 0), self.places.get("where", 0)
        self.gradients = tuple([self.places[name] for name in declaration.gradients])
        self.is_usable = all([operand.axes.pattern <= HALVED for operand in operands])
        for place, operand in enumerate(operands, 1):
            self.declared[place] = declared_from(operand, names)
            self.settings |= (operand.role in (PARAMETER, CHOICE)) << place
            self.axis = place if operand.role == AXIS else self.axis
        self.body, self.is_elementwise = declaration.body, isinstance(declaration.body, Formula)
        if self.is_elementwise:
            self.kernel, self.bindings, self.usual = self.body.kernel, {}, [None] * 16

    def __call__(self, *arguments, **keywords):
        cdef list values = self.defaults[:]
        cdef Py_ssize_t count = len(arguments), position = 0
        cdef PyObject* name
        cdef PyObject* value
        cdef PyObject* found
        cdef unsigned given = 0
        cdef int place
        if count > self.positional:
            return self._general(*arguments, **keywords)
        for place in range(1, count + 1):
            values[place], given = arguments[place - 1], given | 1 << place
        while PyDict_Next(keywords, &position, &name, &value):
            found = PyDict_GetItem(self.places, <object>name)
            place = 0 if found == NULL else <object>found
            if place <= count:
                return self._general(*arguments, **keywords)
            values[place], given = <object>value, given | 1 << place
        result = self.attempt(values, given)
        return self._general(*arguments, **keywords) if result is NotImplemented else result

    def _attempt(self, dict values):
        """The result for these values of all operands, or NotImplemented."""
        return self.attempt([None] + [values[name] for name in self.places], self.settings)

    cdef object attempt(self, list values, unsigned given):
        cdef Findings findings
        if not (self.is_usable and compiled_calls_allowed() and self.check_values(values, &findings)):
            return NotImplemented
        if self.is_elementwise:
            result = self.run_formula(values, given, &findings)
        elif self.check_shapes(values):
            result = self.run_body(values, &findings)
        else:
            return NotImplemented
        if self.out and values[self.out] is not None:
            return result
        return tuple([unboxed(one) for one in result]) if type(result) is tuple else unboxed(result)

    cdef bint check_values(self, list values, Findings* findings) except -1:
        """Turns each value into what a body takes. The type is left in values[0]."""
        cdef cnp.dtype dtype = None, chosen = None
        cdef const Declared* declared
        cdef Extent found
        cdef int place, rank = 0
        findings[0] = Findings(False, False, 0)
        for place in range(1, self.count):
            declared, value = &self.declared[place], values[place]
            if value is required:
                return False
            if declared.role == DATA:
                rank += 1
                if value is None and declared.is_optional:
                    continue
                checked = plain_array(value)
                if checked is None:
                    return False
                findings.present |= 1 << rank - 1
                if not (is_number(value) or declared.is_weak_as_list and isinstance(value, (list, tuple))):
                    dtype = wider(dtype, checked)
            elif declared.role == PARAMETER:
                if value is None and declared.is_optional:
                    continue
                checked = parameter_of(value, &found)
                if checked is None or not is_within(&found, &declared.allowed):
                    return False
                if not (declared.is_threshold or is_within(&found, &moderate)):
                    findings.is_double |= type(checked) is float
                    findings.has_extreme_array |= type(checked) is not float
            elif declared.role == CHOICE:
                if not ((type(value) is str or type(value) is bool) and value in <tuple>self.choices[place]):
                    return False
                continue
            elif value is None or declared.role == AXIS or declared.role == OPTION:
                continue
            elif declared.role == MASK:
                checked = None if value is True else mask_of(value)
                if checked is None and value is not True:
                    return False
            elif declared.role == OUT:
                if not is_plain_out(value):
                    return False
                findings.is_double |= cnp.PyArray_ITEMSIZE(<cnp.ndarray>value) == 8
                continue
            else:
                chosen = float_dtype_from(value)
                if chosen is None:
                    return False
                continue
            if checked is not value:
                values[place] = checked
        values[0] = dtype = chosen if chosen is not None else float64 if dtype is None else dtype
        findings.is_double |= dtype.itemsize == 8
        return True

    cdef bint check_shapes(self, list values) except -1:
        cdef Sizes sizes
        cdef tuple chosen = None
        cdef const Declared* declared
        cdef int place
        clear_sizes(&sizes)
        for place in range(1, self.count):
            if self.declared[place].leads and not lead(&sizes, &self.declared[place].axes, values[place]):
                return False
        if self.axis:
            values[self.axis] = chosen = axes_of(values[self.axis], sizes.ndim, self.declared[self.axis].is_one_axis)
            if chosen is None:
                return False
        for place in range(1, self.count):
            declared, value = &self.declared[place], values[place]
            if declared.role <= OUT and not declared.leads and cnp.PyArray_CheckExact(value):
                if not follows(&sizes, &declared.axes, chosen, value, declared.role == OUT):
                    return False
        return True

    cdef object run_body(self, list values, const Findings* findings):
        cdef cnp.dtype dtype = values[0]
        cdef int place, key = 2 * dtype.type_num + findings.is_double
        for place in range(1, self.count):
            if self.declared[place].in_working_type and values[place] is not None:
                values[place] = as_type(values[place], float64 if dtype.itemsize == 8 else float32)
        values[0] = contexts.get(key) or contexts.setdefault(key, Context(dtype, findings.is_double))
        return PyObject_Vectorcall(self.body, PySequence_Fast_ITEMS(values), 1 + self.positional,
                                   <PyObject*>self.keywords if self.keywords else NULL)

    cdef Binding binding_for(self, list values):
        name = self.kernel
        if type(name) is not str:
            name = name({key: values[place] for key, place in self.places.items()})
        return self.bindings.get(name) or self.bindings.setdefault(name, Binding(KERNELS[name], self.places))

    cdef object run_formula(self, list values, unsigned given, const Findings* findings):
        cdef cnp.dtype dtype = values[0]
        cdef PyObject* operands[slots.OPERANDS]
        cdef Binding binding = None if given & self.settings else self.usual[findings.present]
        cdef int place
        if findings.has_extreme_array and not findings.is_double:
            return NotImplemented
        if self.where and values[self.where] is not None and values[self.out] is None:
            return NotImplemented
        if binding is None:
            try:
                binding = self.binding_for(values)
            except (TypeError, ValueError):
                return NotImplemented  # There may be an earlier fault to name.
            if not given & self.settings:
                self.usual[findings.present] = binding
        values[0] = None
        for place in range(1, self.count):
            if self.declared[place].role == DATA and values[place] is not None:
                values[place] = narrowed(values[place], dtype)
            elif self.declared[place].is_threshold:  # Declared after the data.
                x = values[binding.sources[slots.RESULT + len(binding.kernel.results)]]
                values[place] = rounded_threshold(values[place], x)
                if values[place] is None:
                    return NotImplemented
        for place in range(binding.count):
            operands[place] = <PyObject*>values[binding.sources[place]]
        try:
            result = run_kernel(binding.kernel, operands, dtype, findings.is_double)
        except ValueError:
            return NotImplemented  # The general path names the shapes.
        if self.gradients:
            return tuple([summed(one, values[place]) for one, place in zip(<tuple>result, self.gradients)])
        return result


cdef inline object summed(cnp.ndarray gradient, cnp.ndarray operand):
    return gradient if cnp.PyArray_SAMESHAPE(gradient, operand) else sum_to_shape(gradient, (<object>operand).shape)


cdef inline object unboxed(result):
    if cnp.PyArray_CheckExact(result) and (<cnp.ndarray>result).ndim == 0:
        return cnp.PyArray_ToScalar((<cnp.ndarray>result).data, <cnp.ndarray>result)
    return result


cdef cnp.dtype float_dtype_from(value):
    try:
        sample = np.empty(0, value)
    except (TypeError, ValueError):
        return None
    return sample.dtype if sample.ndim == 1 and is_float(storage_of(sample)) else None
