"""The compiled call path. It reads a function's declaration, and runs any plainly valid call on arrays, lists and
numbers. Every other call goes to the function's `_general` method, which has the errors and the containers."""

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.string cimport memcpy

from fastact._kernels.elementwise cimport interface as slots
from fastact._runtime.alike cimport run_alike
from fastact._runtime.arrays cimport broadcasts_to, count_of, is_float, storage_of_dtype, working_dtype
from fastact._runtime.assembly cimport kernel_of
from fastact._runtime.call cimport *
from fastact._runtime.dispatch cimport Kernel, active, compiled_calls_allowed
from fastact._runtime.elementwise cimport rounded, run_kernel
from fastact._runtime.operands cimport *
from fastact._runtime.shapes cimport Sizes, clear_sizes, follows, lead

import sys

import numpy as np

from fastact._frontend.checks import check_wrt
from fastact._frontend.dtypes import Context
from fastact._frontend.gradients import PIECE, sum_to_shape
from fastact._frontend.operands import REQUIRED, Formula

cnp.import_array()


cdef extern from "Python.h":
    """
    // Cython has no way to give an extension type this protocol.
    static inline void use_vectorcall(PyObject* self, vectorcallfunc* field) {
        Py_TYPE(self)->tp_vectorcall_offset = (char*)field - (char*)self;
        Py_TYPE(self)->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
    }
    """
    ctypedef void* vectorcallfunc
    void use_vectorcall(object self, vectorcallfunc* field)
    object PyObject_Vectorcall(object function, PyObject** arguments, size_t count, PyObject* keywords)
    object PyVectorcall_Call(object function, tuple arguments, dict keywords)
    Py_ssize_t PyVectorcall_NARGS(size_t count)

cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void* data, cnp.dtype dtype, PyObject* base)

cdef object required = REQUIRED, piece_size = PIECE, double_scalar = np.float64
cdef cnp.dtype float32 = working_dtype(False), float64 = working_dtype(True)
# By storage and precision.
cdef list contexts = [None] * 16

cdef enum:
    SHORTCUTS = 32


cdef class Binding:
    """Which of a call's values goes into each slot of a kernel. 0 stands for none."""

    cdef Kernel kernel
    cdef int count
    cdef int sources[slots.OPERANDS]

    def __init__(self, Kernel kernel, dict places):
        self.kernel = kernel
        self.count = slots.RESULT + len(kernel.results + kernel.inputs + kernel.parameters)
        for name, slot in kernel.slots.items():
            self.sources[slot] = places[name] if slot >= slots.RESULT + len(kernel.results) else places.get(name, 0)


cdef inline bint is_double_number(value) noexcept:
    return type(value) is float or type(value) is double_scalar


cdef object vectorcall(CompiledCall self, PyObject** arguments, size_t flagged_count, PyObject* keywords):
    """Python's quickest way to call an object, with no tuple or dict."""
    cdef Call call
    if keywords == NULL and PyVectorcall_NARGS(flagged_count) == 1 and is_double_number(<object>arguments[0]):
        result = self.on_number(<object>arguments[0])
        if result is not None:
            return result
    if self.bind(&call, arguments, PyVectorcall_NARGS(flagged_count), keywords):
        result = self.take_shortcut(&call)
        if result is None:
            result = self.attempt(&call)
        if result is not NotImplemented:
            return result
    return PyObject_Vectorcall(self._general, arguments, PyVectorcall_NARGS(flagged_count), keywords)


cdef class CompiledCall:
    cdef vectorcallfunc entry
    cdef Declared declared[MOST_OPERANDS]
    cdef Call defaults
    cdef int count, positional, out, where, axis, wrt
    # A bit for each place: the parameters and choices; the defaults that need no check; the thresholds, and
    # those of them whose default not every type holds.
    cdef unsigned settings, settled, thresholds, rounded_always
    cdef unsigned outs  # A call gives all of these or none.
    cdef bint is_elementwise, is_usable
    cdef tuple operands, names, keywords, gradients
    cdef dict places, bindings, picks
    cdef object body, kernel
    cdef dict usual  # by which operands are present: the binding when no setting is given
    # By which of the first operands are given: the binding that an earlier call found to need no checks, or NULL.
    cdef PyObject* shortcuts[SHORTCUTS]

    def _prepare(self, declaration) -> None:
        operands = declaration.operands
        names = sorted({name for operand in operands for name in operand.axes.names})
        self.count = 1 + len(operands)
        if self.count > MOST_OPERANDS or len(names) > MOST_NAMED_AXES:
            raise TypeError(f"{declaration.name} has too many operands or named axes")
        self.places = {operand.name: place for place, operand in enumerate(operands, 1)}
        self.operands, self.names = operands, (None, *[sys.intern(operand.name) for operand in operands])
        self.keywords = tuple([operand.name for operand in operands if operand.by_name])
        self.positional = len(operands) - len(self.keywords)
        self.out, self.where = self.places.get("out", 0), self.places.get("where", 0)
        self.gradients, self.wrt, self.picks = declaration.gradients, self.places.get("wrt", 0), {}
        self.is_usable = all([operand.axes.pattern <= TARGETS for operand in operands])
        self.defaults.values[0] = <PyObject*>None
        for place, operand in enumerate(operands, 1):
            self.declared[place] = declared_from(operand, names)
            self.defaults.values[place] = <PyObject*>operand.default
            self.settings |= (operand.role in (PARAMETER, CHOICE, WRT)) << place
            self.thresholds |= operand.is_threshold << place
            if operand.is_threshold and not (type(operand.default) is float and is_short(operand.default)):
                self.rounded_always |= 1 << place
            self.outs |= (operand.role == OUT) << place
            self.axis = place if operand.role == AXIS else self.axis
            self.settle(place)
        self.body, self.is_elementwise = declaration.body, isinstance(declaration.body, Formula)
        if self.is_elementwise:
            self.kernel, self.bindings, self.usual = self.body.kernel, {}, {}
        self.entry = <vectorcallfunc><void*>vectorcall
        use_vectorcall(self, &self.entry)

    cdef int settle(self, int place) except -1:
        """A default that passes its check unchanged, and bears on nothing else, is not checked again."""
        cdef Call trial = self.defaults
        if self.declared[place].role == MASK:
            self.defaults.values[place] = trial.values[place] = <PyObject*>None
        if self.check_value(&trial, place) and not (trial.owned or trial.is_double or trial.has_extreme_array):
            self.settled |= 1 << place
        release(&trial)
        return 0

    def __call__(self, *arguments, **keywords):
        return PyVectorcall_Call(self, arguments, keywords)

    cdef int note_shortcut(self, const Call* call, Binding binding) except -1:
        """If only arrays were given, and all else is a default that needs no check."""
        cdef Kernel kernel = binding.kernel
        if call.given & ~self.outs != call.present or call.given | self.settled != (1 << self.count) - 2:
            return 0
        defaults = [value_at(&self.defaults, self.places[name]) for name in kernel.parameters]
        if kernel.program == NULL and len(kernel.results) == 1 and all([type(one) is float for one in defaults]):
            self.shortcuts[call.given] = <PyObject*>binding
        return 0

    cdef inline object take_shortcut(self, Call* call):
        cdef PyObject* binding = self.shortcuts[call.given if call.given < SHORTCUTS else 0]
        cdef int place = 1
        if binding == NULL or self.rounded_always or not compiled_calls_allowed():
            return None
        while call.given >> place:
            if call.given >> place & 1 and is_none(call, place):
                return None
            place += 1
        return run_alike((<Binding>binding).kernel, call.values, (<Binding>binding).sources)

    cdef object on_number(self, double x):
        """An activation or its slope with the default parameters, or None for any other function."""
        cdef double numbers[2]
        cdef int i
        if self.shortcuts[1 << 1] == NULL or not compiled_calls_allowed():
            return None
        cdef Binding binding = <Binding>self.shortcuts[1 << 1]
        cdef slots.Scalar scalar = active.load().scalars[1][binding.kernel.index]
        if scalar == NULL:
            return None
        numbers[0] = numbers[1] = 0
        for i in range(len(binding.kernel.parameters)):
            numbers[i] = value_at(&self.defaults, binding.sources[slots.RESULT + 2 + i])
        scalar(&x, &x, numbers[0], numbers[1])
        return PyArray_Scalar(&x, float64, NULL)

    cdef inline bint bind(self, Call* call, PyObject** arguments, Py_ssize_t count, PyObject* keywords) except -1:
        cdef Py_ssize_t i
        cdef int place
        if count > self.positional:
            return False
        call[0] = self.defaults
        memcpy(call.values + 1, arguments, count * sizeof(PyObject*))
        call.given = (2 << count) - 2
        for i in range(0 if keywords == NULL else len(<tuple>keywords)):
            name, place = (<tuple>keywords)[i], self.count - 1
            while place > 0 and self.names[place] is not name:
                place -= 1
            if place == 0:
                place = self.places.get(name, 0)
            if place <= count:
                return False
            call.values[place], call.given = arguments[count + i], call.given | 1 << place
        if self.outs >> self.out > 1 and type(value_at(call, self.out)) is tuple:
            return self.spread_outs(call, <tuple>call.values[self.out])
        return True

    cdef bint spread_outs(self, Call* call, tuple outs) except -1:
        """With several results, each has a place of its own."""
        cdef int i
        if call.given & self.outs != 1 << self.out or len(outs) != self.count - self.out:
            return False
        for i in range(len(outs)):
            call.values[self.out + i] = <PyObject*>outs[i]
        call.given |= self.outs
        return True

    def _attempt(self, dict values):
        """The result for these values of all operands, or NotImplemented."""
        cdef Call call = self.defaults
        cdef int place
        for place in range(1, self.count):
            if values[self.names[place]] is not self.operands[place - 1].default:
                replace(&call, place, values[self.names[place]])
                call.given |= 1 << place
        return self.attempt(&call)

    cdef object attempt(self, Call* call):
        try:
            if not (self.is_usable and compiled_calls_allowed() and self.check_values(call)):
                return NotImplemented
            if self.wrt:
                return self.run_picking(call)
            result = self.run(call)
            if type(result) is tuple and not (self.is_elementwise and not is_none(call, self.out) and self.out):
                return tuple([unboxed(one, call.values[self.out]) for one in <tuple>result])
            return unboxed(result, call.values[self.out])
        finally:
            release(call)

    cdef inline object run(self, Call* call):
        if self.is_elementwise:
            return self.run_formula(call)
        return self.run_body(call) if self.check_shapes(call) else NotImplemented

    cdef object run_picking(self, Call* call):
        picks = self.picks_for(call)
        gradients = NotImplemented if picks is False else self.run(call)
        if gradients is NotImplemented:
            return gradients
        if type(picks) is int:
            return unboxed(gradients[picks], call.values[self.out])
        return tuple([unboxed(gradients[i], call.values[self.out]) for i in <tuple>picks])

    cdef object picks_for(self, Call* call):
        """The place among the gradients of each name in `wrt`, which becomes a tuple. False if it is not valid."""
        wrt = value_at(call, self.wrt)
        try:
            names, picks = self.picks[wrt]
        except (KeyError, TypeError):
            try:
                names = check_wrt(wrt, self.gradients)
            except ValueError:
                return False
            picks = self.gradients.index(wrt) if isinstance(wrt, str) else tuple(map(self.gradients.index, names))
            if not isinstance(wrt, list):
                self.picks[wrt] = names, picks
        replace(call, self.wrt, names)
        return picks if not self.out or is_none(call, self.out) or self.gradients[0] in names else False

    cdef inline bint check_values(self, Call* call) except -1:
        cdef unsigned unsettled = call.given | ~self.settled
        cdef int place
        for place in range(1, self.count):
            if unsettled >> place & 1 and not self.check_value(call, place):
                return False
        if not is_none(call, 0):
            call.dtype, call.is_mixed = call.values[0], True
        elif call.dtype == NULL:
            call.dtype = <PyObject*>float64
        call.is_double |= size_of(call.dtype) == 8
        return call.given & self.outs in (0, self.outs)

    cdef bint check_value(self, Call* call, int place) except -1:
        """Turns a value into what a body takes. A chosen dtype goes to place 0."""
        cdef const Declared* declared = &self.declared[place]
        cdef Extent found
        value = value_at(call, place)
        if value is required:
            return False
        if declared.role == AXIS or declared.role >= OPTION or (value is None and declared.is_optional):
            return True
        if declared.role == DATA:
            checked = plain_array(value)
            if checked is None:
                return False
            call.present |= 1 << place
            if checked is not value:
                replace(call, place, checked)
                if is_number(value) or declared.is_weak_as_list and isinstance(value, (list, tuple)):
                    call.is_mixed = True
                    return True
            if not declared.is_weak:
                widen(call, <cnp.ndarray>checked)
            return True
        if declared.role == PARAMETER:
            checked = parameter_of(value, &found)
            if checked is None or not is_within(&found, &declared.allowed):
                return False
            if not (declared.is_threshold or is_within(&found, &declared.moderate)):
                call.is_double |= type(checked) is float
                call.has_extreme_array |= type(checked) is not float
        elif declared.role == CHOICE:
            return (type(value) is str or type(value) is bool) and value in self.operands[place - 1].choices
        elif declared.role == OUT:
            if not is_plain_out(value):
                return False
            call.is_double |= cnp.PyArray_ITEMSIZE(<cnp.ndarray>value) == 8
            return True
        elif declared.role == DTYPE:
            checked, place = float_dtype_from(value), 0
        elif value is True or value is None:
            replace(call, place, None)
            return True
        else:
            checked = mask_of(value)
        replace(call, place, checked)
        return checked is not None

    cdef bint check_shapes(self, Call* call) except -1:
        cdef Sizes sizes
        cdef tuple chosen = None
        cdef const Declared* declared
        cdef int place
        clear_sizes(&sizes)
        for place in range(1, self.count):
            declared = &self.declared[place]
            if declared.leads and not lead(&sizes, &declared.axes, <cnp.ndarray>call.values[place]):
                return False
        if self.axis:
            chosen = axes_of(value_at(call, self.axis), sizes.ndim, self.declared[self.axis].is_one_axis)
            if chosen is None:
                return False
            replace(call, self.axis, chosen)
        for place in range(1, self.count):
            declared = &self.declared[place]
            if declared.role <= OUT and not declared.leads and cnp.PyArray_CheckExact(value_at(call, place)):
                if not follows(&sizes, &declared.axes, chosen, <cnp.ndarray>call.values[place], declared.role == OUT):
                    return False
        return True

    cdef object run_body(self, Call* call):
        cdef cnp.dtype dtype = <cnp.dtype>call.dtype
        call.is_double |= call.has_extreme_array
        cdef int place, key = 2 * storage_of_dtype(dtype) + call.is_double
        for place in range(1, self.count if call.is_mixed or dtype.itemsize == 2 else 1):
            if self.declared[place].in_working_type and not is_none(call, place):
                replace(call, place, rounded(value_at(call, place), float64 if dtype.itemsize == 8 else float32))
        if contexts[key] is None:
            contexts[key] = Context(dtype, call.is_double)
        replace(call, 0, contexts[key])
        return PyObject_Vectorcall(self.body, call.values, 1 + self.positional,
                                   <PyObject*>self.keywords if self.keywords else NULL)

    cdef Binding binding_for(self, const Call* call):
        """None if the operands contradict each other, since there may be an earlier fault to name."""
        cdef int place
        name = self.kernel
        if callable(name):
            try:
                name = name({self.names[place]: value_at(call, place) for place in range(1, self.count)})
            except (TypeError, ValueError):
                return None
        return self.bindings.get(name) or self.bindings.setdefault(name, Binding(kernel_of(name), self.places))

    cdef bint round_operands(self, Call* call, Binding binding, unsigned thresholds) except -1:
        cdef int place, x = binding.sources[slots.RESULT + len(binding.kernel.results)]
        for place in range(1, self.count if call.is_mixed else 1):
            if call.present >> place & 1:
                replace(call, place, narrowed(<cnp.ndarray>call.values[place], <cnp.dtype>call.dtype))
        for place in range(1, self.count if thresholds else 1):
            if thresholds >> place & 1:
                replace(call, place, rounded_threshold(value_at(call, place), <cnp.ndarray>call.values[x]))
                if is_none(call, place):
                    return False
        return True

    cdef bint sums_quickly(self, const Call* call) except -1:
        """Otherwise a gradient that must be summed is computed in pieces, and not in 16 bits."""
        cdef cnp.ndarray largest = None
        cdef double size = 1
        cdef int place
        for place in range(1, self.count):
            value = value_at(call, place)
            if cnp.PyArray_CheckExact(value) and (largest is None or count_of(value) > count_of(largest)):
                largest = value
        for name in value_at(call, self.wrt):
            value = value_at(call, self.places[name])
            if not (cnp.PyArray_CheckExact(value) and cnp.PyArray_SAMESHAPE(<cnp.ndarray>value, largest)):
                size = count_of(largest) if size_of(call.dtype) > 2 else np.inf
        for place in range(1, self.count):
            value = value_at(call, place)
            if cnp.PyArray_CheckExact(value) and not broadcasts_to(value, largest):
                return False
        return size <= <double>piece_size

    cdef inline object run_formula(self, Call* call):
        cdef PyObject* operands[slots.OPERANDS]
        cdef unsigned thresholds = self.thresholds & call.given | self.rounded_always
        cdef bint is_usual = not call.given & self.settings
        cdef Binding binding = self.usual.get(call.present) if is_usual else None
        cdef int slot
        if (call.has_extreme_array and not call.is_double) or (self.where and not is_none(call, self.where)
                                                               and is_none(call, self.out)):
            return NotImplemented
        if binding is None:
            binding = self.binding_for(call)
            if is_usual:
                self.usual[call.present] = binding
        if is_usual and binding is not None and call.given < SHORTCUTS and self.shortcuts[call.given] == NULL:
            self.note_shortcut(call, binding)
        if binding is None or ((call.is_mixed or thresholds) and not self.round_operands(call, binding, thresholds)):
            return NotImplemented
        if self.gradients and not self.sums_quickly(call):
            return NotImplemented
        for slot in range(binding.count):
            operands[slot] = call.values[binding.sources[slot]] if binding.sources[slot] else <PyObject*>None
        try:
            result = run_kernel(binding.kernel, operands, <cnp.dtype>call.dtype, call.is_double)
        except ValueError:
            return NotImplemented  # The general path names the shapes.
        if not self.gradients:
            return result
        wanted, results = value_at(call, self.wrt), iter(result if type(result) is tuple else (result,))
        return tuple([summed(next(results), value_at(call, self.places[name])) if name in wanted else None
                      for name in self.gradients])


cdef inline object summed(cnp.ndarray gradient, operand):
    if type(operand) is not float and cnp.PyArray_SAMESHAPE(gradient, <cnp.ndarray>operand):
        return gradient
    return sum_to_shape(gradient, getattr(operand, "shape", ()))


cdef inline object unboxed(result, PyObject* out):
    if cnp.PyArray_CheckExact(result) and (<cnp.ndarray>result).ndim == 0 and <PyObject*>result != out:
        return cnp.PyArray_ToScalar((<cnp.ndarray>result).data, <cnp.ndarray>result)
    return result


cdef cnp.dtype float_dtype_from(value):
    try:
        dtype = np.dtype(value)
    except (TypeError, ValueError):
        return None
    return dtype if is_float(storage_of_dtype(dtype)) else None
