"""Describes an elementwise call to the walk. NumPy's iterator does the broadcasting and finds overlap."""

cimport numpy as cnp
from cpython.ref cimport PyObject

from fastact._kernels.interface cimport *
from fastact._runtime.arrays cimport same_or_apart, storage_of
from fastact._runtime.dispatch cimport active_backend
from fastact._runtime.memory cimport new_array, restore_allocator, use_own_allocator
from fastact._runtime.walk cimport Source, Walk, run_walk

from fastact._runtime.dispatch import FORMULAS

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    ctypedef struct Iterator "NpyIter"
    ctypedef struct ArrayObject "PyArrayObject"
    ctypedef struct Descriptor "PyArray_Descr"
    enum:
        NPY_ITER_EXTERNAL_LOOP, NPY_ITER_ZEROSIZE_OK, NPY_ITER_COPY_IF_OVERLAP, NPY_ITER_READONLY
        NPY_ITER_WRITEONLY, NPY_ITER_ALLOCATE, NPY_ITER_NO_SUBTYPE, NPY_ITER_NO_BROADCAST
        NPY_ITER_OVERLAP_ASSUME_ELEMENTWISE
    Iterator* NpyIter_MultiNew(int count, ArrayObject** arrays, cnp.npy_uint32 flags, cnp.NPY_ORDER order,
                               cnp.NPY_CASTING casting, cnp.npy_uint32* array_flags, Descriptor** dtypes) except NULL
    object NpyIter_GetIterView "(PyObject*)NpyIter_GetIterView" (Iterator* iterator, cnp.npy_intp index)
    ArrayObject** NpyIter_GetOperandArray(Iterator* iterator)
    int NpyIter_Deallocate(Iterator* iterator) except 0

cdef cnp.dtype float64 = cnp.PyArray_DescrFromType(cnp.NPY_DOUBLE)


cdef class Formula:
    """A kernel with scalar parameters that have been checked."""

    def __init__(self, str name, tuple parameters):
        self.index = FORMULAS[name]
        self.count = len(parameters)
        for i, parameter in enumerate(parameters):
            self.parameters[i] = parameter


cdef inline void start(Walk* walk, Formula formula, bint double_precision) noexcept:
    cdef const ElementwiseKernels* kernels = active_backend().elementwise[double_precision]
    cdef int i
    walk.loop, walk.lanes, walk.source_count = kernels.loops[formula.index], kernels.lanes, 0
    walk.operands[FACTOR].storage = walk.operands[SECOND_FACTOR].storage = walk.operands[BIAS].storage = ABSENT
    for i in range(formula.count):
        walk.operands[PARAMETER + i] = Operand(NULL, formula.parameters[i], CONSTANT)


cdef inline Source* add_data(Walk* walk, int slot, void* data, Storage storage) noexcept:
    """Adds an operand, as one contiguous row until its strides are changed."""
    cdef Source* source = &walk.sources[walk.source_count]
    walk.source_count += 1
    walk.operands[slot].data, walk.operands[slot].storage = <char*>data, storage
    source.slot, source.item_size, source.integer_type = slot, item_size(storage), -1
    source.strides[0], source.strides[1] = source.item_size, 0
    return source


cdef inline Source* add_array(Walk* walk, int slot, cnp.ndarray array) noexcept:
    cdef Storage storage = storage_of(array)
    if storage != ABSENT and storage != BOOLEAN:
        return add_data(walk, slot, cnp.PyArray_DATA(array), storage)
    cdef Source* source = add_data(walk, slot, cnp.PyArray_DATA(array), FLOAT64)
    source.integer_type = cnp.PyArray_TYPE(array)
    source.strides[0] = source.item_size = cnp.PyArray_ITEMSIZE(array)
    return source


cdef inline void run_rows(Walk* walk, Py_ssize_t rows, Py_ssize_t columns) noexcept:
    walk.ndim, walk.shape[0], walk.shape[1] = 2, columns, rows
    if rows * columns > 0:
        run_walk(walk, rows * columns)


cdef cnp.ndarray run_broadcast(Walk* walk, tuple operands, cnp.dtype dtype):
    """`operands` has an array, or something else to skip, for each slot. The output may be None."""
    cdef ArrayObject* arrays[OPERANDS]
    cdef Descriptor* dtypes[OPERANDS]
    cdef cnp.npy_uint32 flags[OPERANDS]
    cdef int slots[OPERANDS]
    cdef int count = 1, i, axis, ndim
    cdef Py_ssize_t largest = 0
    cdef Iterator* iterator
    cdef cnp.ndarray view, out = operands[OUT]
    cdef Source* source

    slots[0], flags[0] = OUT, NPY_ITER_WRITEONLY | NPY_ITER_NO_BROADCAST | NPY_ITER_OVERLAP_ASSUME_ELEMENTWISE
    if out is None:
        arrays[0], dtypes[0] = <ArrayObject*>NULL, <Descriptor*><PyObject*>dtype
        flags[0] |= NPY_ITER_ALLOCATE | NPY_ITER_NO_SUBTYPE
    else:
        arrays[0], dtypes[0] = <ArrayObject*><PyObject*>out, <Descriptor*>NULL
    for i in range(1, len(operands)):
        if cnp.PyArray_Check(operands[i]):
            view = operands[i]
            slots[count], arrays[count], dtypes[count] = i, <ArrayObject*><PyObject*>view, <Descriptor*>NULL
            flags[count] = NPY_ITER_READONLY | NPY_ITER_OVERLAP_ASSUME_ELEMENTWISE
            largest = max(largest, cnp.PyArray_SIZE(view))
            count += 1

    previous = use_own_allocator(<double>largest * dtype.itemsize)
    try:
        iterator = NpyIter_MultiNew(
            count, arrays, NPY_ITER_EXTERNAL_LOOP | NPY_ITER_ZEROSIZE_OK | NPY_ITER_COPY_IF_OVERLAP,
            cnp.NPY_KEEPORDER, cnp.NPY_NO_CASTING, flags, dtypes)
    finally:
        restore_allocator(previous)
    try:
        if out is None:
            out = <cnp.ndarray><PyObject*>NpyIter_GetOperandArray(iterator)[0]
        if cnp.PyArray_SIZE(out) > 0:
            walk.shape[0] = walk.shape[1] = 1
            for i in range(count):
                # The views have one shape, with their axes sorted and merged.
                view = NpyIter_GetIterView(iterator, i)
                source, ndim = add_array(walk, slots[i], view), cnp.PyArray_NDIM(view)
                walk.ndim = max(ndim, 2)
                for axis in range(ndim):
                    walk.shape[axis] = cnp.PyArray_DIM(view, ndim - 1 - axis)
                    source.strides[axis] = cnp.PyArray_STRIDE(view, ndim - 1 - axis)
            run_walk(walk, cnp.PyArray_SIZE(out))
    finally:
        NpyIter_Deallocate(iterator)  # This writes back an output that overlapped an input.
    return out


def apply(str name, x, tuple parameters, tuple factors, bias, out, cnp.dtype dtype, bint double_precision):
    """formula(x + bias, *parameters) times the factors. Array parameters and the bias have the kernel's type."""
    cdef Walk walk
    scalars = tuple([0.0 if cnp.PyArray_Check(parameter) else parameter for parameter in parameters])
    start(&walk, Formula(name, scalars), double_precision)
    return run_broadcast(&walk, (out, x, *factors, None, None)[:BIAS] + (bias, *parameters), dtype)


cdef inline bint follows(cnp.ndarray array, int order, cnp.ndarray out) noexcept:
    if array is None:
        return True
    return cnp.PyArray_CHKFLAGS(array, order) and (out is None or same_or_apart(array, out))


cdef object apply_plain(Formula formula, cnp.ndarray x, cnp.ndarray factor, cnp.ndarray second, cnp.ndarray out):
    """For arrays of one shape and float type, or a lone integer array. Any but x may be None."""
    cdef Walk walk
    cdef Storage storage = storage_of(x)
    cdef bint is_integer = storage == ABSENT or storage == BOOLEAN
    cdef cnp.dtype dtype = float64 if is_integer else x.descr
    cdef bint fortran = not cnp.PyArray_IS_C_CONTIGUOUS(x)
    cdef int order = cnp.NPY_ARRAY_F_CONTIGUOUS if fortran else cnp.NPY_ARRAY_C_CONTIGUOUS
    start(&walk, formula, is_integer or storage == FLOAT64)
    if not (follows(x, order, out) and follows(factor, order, out) and follows(second, order, out)
            and follows(out, order, None)):
        return run_broadcast(&walk, (out, x, factor, second), dtype)
    if out is None:
        out = new_array(cnp.PyArray_NDIM(x), cnp.PyArray_DIMS(x), dtype, fortran)
    add_array(&walk, OUT, out)
    add_array(&walk, INPUT, x)
    if factor is not None:
        add_array(&walk, FACTOR, factor)
    if second is not None:
        add_array(&walk, SECOND_FACTOR, second)
    run_rows(&walk, 1, cnp.PyArray_SIZE(x))
    return out


cdef object apply_with_parameter(Formula formula, cnp.ndarray x, cnp.ndarray parameter):
    """For float32 or float64, with an array of the same type in place of the first parameter."""
    cdef Walk walk
    start(&walk, formula, storage_of(x) == FLOAT64)
    return run_broadcast(&walk, (None, x, None, None, None, parameter), x.descr)


cdef void apply_in_place(Formula formula, cnp.ndarray x, cnp.ndarray bias) noexcept:
    """For a C-contiguous x that is not empty, and a contiguous bias along its last axis, or None."""
    cdef Walk walk
    cdef Py_ssize_t size = cnp.PyArray_SIZE(x), columns = size if bias is None else cnp.PyArray_SIZE(bias)
    start(&walk, formula, storage_of(x) == FLOAT64)
    add_array(&walk, OUT, x).strides[1] = columns * cnp.PyArray_ITEMSIZE(x)
    add_array(&walk, INPUT, x).strides[1] = columns * cnp.PyArray_ITEMSIZE(x)
    if bias is not None:
        add_array(&walk, BIAS, bias)
    run_rows(&walk, size // columns, columns)


cdef double apply_to_number(Formula formula, double x) noexcept:
    cdef Walk walk
    cdef double result = 0
    start(&walk, formula, True)
    add_data(&walk, OUT, &result, FLOAT64)
    add_data(&walk, INPUT, &x, FLOAT64)
    run_rows(&walk, 1, 1)
    return result
