"""Describes an elementwise call to the walk. Beyond plain rows, NumPy's iterator broadcasts and finds overlap."""

cimport numpy as cnp
from cpython.dict cimport PyDict_Next
from cpython.float cimport PyFloat_Check
from cpython.ref cimport PyObject
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.string cimport memset

from fastact._kernels.elementwise.interface cimport *
from fastact._kernels.interface cimport *
from fastact._runtime.arrays cimport count_of, is_float, overlaps_partly, storage_of, working_dtype
from fastact._runtime.assembly cimport kernel_of
from fastact._runtime.dispatch cimport active, identity
from fastact._runtime.memory cimport array_at, new_array, restore_allocator, use_own_allocator
from fastact._runtime.walk cimport GRAIN, Source, Walk, add_row, run_walk

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    ctypedef struct Iterator "NpyIter"
    ctypedef struct ArrayObject "PyArrayObject"
    ctypedef struct Descriptor "PyArray_Descr"
    enum:
        NPY_ITER_EXTERNAL_LOOP, NPY_ITER_ZEROSIZE_OK, NPY_ITER_COPY_IF_OVERLAP, NPY_ITER_READONLY, NPY_ITER_READWRITE
        NPY_ITER_WRITEONLY, NPY_ITER_ALLOCATE, NPY_ITER_NO_SUBTYPE, NPY_ITER_NO_BROADCAST
        NPY_ITER_OVERLAP_ASSUME_ELEMENTWISE
    Iterator* NpyIter_MultiNew(int count, ArrayObject** arrays, cnp.npy_uint32 flags, cnp.NPY_ORDER order,
                               cnp.NPY_CASTING casting, cnp.npy_uint32* array_flags, Descriptor** dtypes) except NULL
    object NpyIter_GetIterView "(PyObject*)NpyIter_GetIterView" (Iterator* iterator, cnp.npy_intp index)
    ArrayObject** NpyIter_GetOperandArray(Iterator* iterator)
    int NpyIter_Deallocate(Iterator* iterator) except 0

# The operands that are arrays, results first. A result that is still to be made is NULL.
cdef struct Arrays:
    int count
    int slots[OPERANDS]
    PyObject* items[OPERANDS]


cdef inline cnp.ndarray item(const Arrays* arrays, int i):
    return <cnp.ndarray>arrays.items[i]


cdef inline Source* add_array(Walk* walk, int slot, cnp.ndarray array) noexcept:
    cdef Storage storage = storage_of(array)
    cdef Source* source = add_row(walk, slot, array.data, storage, cnp.PyArray_ITEMSIZE(array))
    if slot != WHERE and (not is_float(storage) or (storage == FLOAT64 and walk.native == FLOAT32)):
        walk.operands[slot].storage, source.number_type = walk.native, cnp.PyArray_TYPE(array)
    return source


cdef inline bint ends_like(cnp.ndarray array, cnp.ndarray model) noexcept:
    """Whether `array`, but for leading axes of length 1, has the shape of the model's last axes."""
    cdef int axis = 0
    while axis < array.ndim and array.shape[axis] == 1:
        axis += 1
    return array.ndim <= model.ndim and cnp.PyArray_CompareLists(
        array.shape + axis, model.shape + model.ndim - array.ndim + axis, array.ndim - axis)


cdef Py_ssize_t row_length(const Arrays* arrays, int results, cnp.ndarray model) noexcept:
    """If each operand is like `model`, one row for all its rows, or one number: a row's length. Otherwise 0."""
    cdef bint is_c = cnp.PyArray_IS_C_CONTIGUOUS(model)
    cdef int order = cnp.NPY_ARRAY_C_CONTIGUOUS if is_c else cnp.NPY_ARRAY_F_CONTIGUOUS, i, result
    cdef Py_ssize_t size = count_of(model), length = size, own
    cdef cnp.ndarray array
    for i in range(arrays.count):
        if arrays.items[i] == NULL:
            continue
        array = item(arrays, i)
        if not cnp.PyArray_CHKFLAGS(array, order):
            return 0
        if array is not model and not cnp.PyArray_SAMESHAPE(array, model):
            own = count_of(array)
            if i < results or not ends_like(array, model) or (own > 1 and (not is_c or size > length != own)):
                return 0
            length = own if own > 1 else length
        for result in range(results if i >= results else 0):
            if arrays.items[result] != NULL and overlaps_partly(array, item(arrays, result)):
                return 0
    return length


cdef object run_rows(Walk* walk, const Arrays* arrays, cnp.ndarray model, Py_ssize_t length, cnp.dtype dtype):
    cdef cnp.npy_intp strides[cnp.NPY_MAXDIMS]
    cdef cnp.npy_intp* order = <cnp.npy_intp*>NULL
    cdef Py_ssize_t size = count_of(model), own
    cdef cnp.ndarray array
    cdef Source* source
    cdef int i
    if not cnp.PyArray_IS_C_CONTIGUOUS(model):
        order, own = strides, dtype.itemsize
        for i in range(model.ndim):
            strides[i], own = own, own * model.shape[i]
    made = [] if walk.results > 1 else None
    for i in range(arrays.count):
        array = new_array(model.ndim, model.shape, order, dtype) if arrays.items[i] == NULL else item(arrays, i)
        if walk.results == 1 and i == 0:
            made = array
        elif i < walk.results:
            made.append(array)
        source, own = add_array(walk, arrays.slots[i], array), count_of(array)
        if own == size:
            source.strides[1] = length * source.item_size
        elif own == 1:
            source.strides[0] = 0
    walk.ndim, walk.shape[0], walk.shape[1] = 2, length, 1 if length == size else size // length
    run_walk(walk, size)
    return made if walk.results == 1 else tuple(made)


cdef Iterator* new_iterator(const Walk* walk, const Arrays* arrays, cnp.dtype dtype, bint is_masked) except NULL:
    cdef Descriptor* dtypes[OPERANDS]
    cdef cnp.npy_uint32 flags[OPERANDS]
    cdef Py_ssize_t largest = 0
    cdef int i
    for i in range(arrays.count):
        dtypes[i], flags[i] = <Descriptor*>NULL, NPY_ITER_OVERLAP_ASSUME_ELEMENTWISE
        if i >= walk.results:
            flags[i] |= NPY_ITER_READONLY
            largest = max(largest, count_of(item(arrays, i)))
        elif arrays.items[i] == NULL:
            flags[i] |= NPY_ITER_WRITEONLY | NPY_ITER_ALLOCATE | NPY_ITER_NO_SUBTYPE
            dtypes[i] = <Descriptor*><PyObject*>dtype
        else:
            flags[i] |= NPY_ITER_NO_BROADCAST | (NPY_ITER_READWRITE if is_masked else NPY_ITER_WRITEONLY)
    previous = use_own_allocator(<double>largest * dtype.itemsize)
    try:
        return NpyIter_MultiNew(
            arrays.count, <ArrayObject**>arrays.items,
            NPY_ITER_EXTERNAL_LOOP | NPY_ITER_ZEROSIZE_OK | NPY_ITER_COPY_IF_OVERLAP,
            cnp.NPY_KEEPORDER, cnp.NPY_NO_CASTING, flags, dtypes)
    finally:
        restore_allocator(previous)


cdef object run_broadcast(Walk* walk, const Arrays* arrays, cnp.dtype dtype, bint is_masked):
    cdef Iterator* iterator = new_iterator(walk, arrays, dtype, is_masked)
    cdef PyObject** iterated = <PyObject**>NpyIter_GetOperandArray(iterator)
    cdef Py_ssize_t size = count_of(<cnp.ndarray>iterated[0])
    cdef cnp.ndarray view
    cdef Source* source
    cdef int i, axis
    try:
        made = [<object>(iterated[i] if arrays.items[i] == NULL else arrays.items[i]) for i in range(walk.results)]
        if size > 0:
            walk.shape[0] = walk.shape[1] = 1
            for i in range(arrays.count):
                # The views have one shape, with their axes sorted and merged.
                view = NpyIter_GetIterView(iterator, i)
                source, walk.ndim = add_array(walk, arrays.slots[i], view), max(view.ndim, 2)
                for axis in range(view.ndim):
                    walk.shape[axis] = view.shape[view.ndim - 1 - axis]
                    source.strides[axis] = view.strides[view.ndim - 1 - axis]
            run_walk(walk, size)
    finally:
        NpyIter_Deallocate(iterator)  # This writes back an output that overlapped an input.
    return made[0] if walk.results == 1 else tuple(made)


cdef object run_kernel(Kernel kernel, PyObject** operands, cnp.dtype dtype, bint double_precision,
                       double* totals=NULL):
    """`operands` has an array, a float (for a parameter) or None for each slot. Results are made in `dtype`.

    Shapes that do not broadcast are a ValueError, before anything is written.
    """
    cdef const ElementwiseKernels* table = active.load().elementwise[double_precision]
    cdef Walk walk
    cdef Arrays arrays
    cdef int slot, turn
    cdef PyObject* operand  # Counting references to None would take a fifth of a small call.
    cdef list converted = None
    walk.program, walk.lanes, walk.source_count = kernel.program, table.lanes, 0
    if kernel.program == NULL:
        walk.loop = table.loops[kernel.index]
    else:
        walk.loops, walk.identity = table.loops, identity().index
    walk.totals, walk.total = totals, table.total
    walk.native, walk.results = FLOAT64 if double_precision else FLOAT32, len(kernel.results)
    walk.first_parameter = RESULT + walk.results + len(kernel.inputs)
    cdef int end = walk.first_parameter + len(kernel.parameters)
    arrays.count, walk.slots = 0, end
    for turn in range(RESULT, end + RESULT):
        slot = turn if turn < end else turn - end
        operand = <PyObject*>NULL if operands[slot] == <PyObject*>None else operands[slot]
        if operand == NULL and slot < RESULT:
            walk.operands[slot].storage = ABSENT
            continue
        if slot >= walk.first_parameter and PyFloat_Check(<object>operands[slot]):
            walk.operands[slot] = Operand(NULL, <object>operand, CONSTANT)
            continue
        # Loops widen floats and the walk converts the rest, but a small parameter would be converted many times.
        if slot == BIAS or (slot >= walk.first_parameter and count_of(<cnp.ndarray?><object>operands[slot]) <= 65536):
            if storage_of(<cnp.ndarray?><object>operands[slot]) != walk.native:
                converted = [rounded(<cnp.ndarray>operand, working_dtype(double_precision)), converted]
                operand = <PyObject*>converted[0]
        arrays.slots[arrays.count], arrays.items[arrays.count] = slot, operand
        arrays.count += 1
    cdef cnp.ndarray model = item(&arrays, walk.results)
    cdef Py_ssize_t length = row_length(&arrays, walk.results, model) if count_of(model) else 0
    if length and totals == NULL:
        return run_rows(&walk, &arrays, model, length, dtype)
    return run_broadcast(&walk, &arrays, dtype, operands[WHERE] != <PyObject*>None)


cpdef cnp.ndarray rounded(cnp.ndarray array, cnp.dtype dtype):
    """astype, by a loop that is much quicker for 16 bits and does not warn."""
    cdef PyObject* operands[RESULT + 2]
    cdef int slot
    if cnp.PyArray_TYPE(array) == dtype.type_num:
        return array
    if not is_float(storage_of(array)):
        return array.astype(dtype)
    for slot in range(RESULT + 1):
        operands[slot] = <PyObject*>None
    operands[RESULT + 1] = <PyObject*>array
    return run_kernel(identity(), operands, dtype, dtype.itemsize == 8 or cnp.PyArray_ITEMSIZE(array) == 8)


cdef int fill_slots(Kernel kernel, PyObject** slots, dict operands) except -1:
    cdef PyObject* key
    cdef PyObject* value
    cdef Py_ssize_t position = 0
    cdef int slot, i
    for slot in range(RESULT + len(kernel.results) + len(kernel.inputs) + len(kernel.parameters)):
        slots[slot] = <PyObject*>None
    while PyDict_Next(operands, &position, &key, &value):
        slot = kernel.slots.get(<object>key, -1)
        if slot == RESULT and type(<object>value) is tuple:
            for i in range(len(kernel.results)):
                slots[RESULT + i] = PyTuple_GET_ITEM(<object>value, i)
        elif slot >= 0:
            slots[slot] = value
    return 0


def elementwise(name, dict operands, cnp.dtype dtype, bint double_precision, tuple parameters=()):
    cdef Kernel kernel = kernel_of(name)
    cdef PyObject* slots[OPERANDS]
    cdef int first_parameter = RESULT + len(kernel.results) + len(kernel.inputs), i
    fill_slots(kernel, slots, operands)
    for i in range(min(len(parameters), len(kernel.parameters))):
        slots[first_parameter + i] = PyTuple_GET_ITEM(parameters, i)
    return run_kernel(kernel, slots, dtype, double_precision)


def summed_elementwise(str name, dict operands, cnp.dtype dtype, bint double_precision):
    cdef Kernel kernel = kernel_of(name)
    cdef PyObject* slots[OPERANDS]
    cdef cnp.npy_intp strides[cnp.NPY_MAXDIMS]
    cdef double nowhere
    fill_slots(kernel, slots, operands)
    cdef cnp.ndarray model = <cnp.ndarray?><object>slots[RESULT + len(kernel.results)]
    cdef cnp.npy_intp count = count_of(model) // GRAIN + 1
    cdef cnp.ndarray totals = cnp.PyArray_ZEROS(1, &count, cnp.NPY_DOUBLE, False)
    memset(strides, 0, sizeof(strides))
    cdef cnp.ndarray sink = array_at(&nowhere, model.ndim, model.shape, strides, working_dtype(double_precision))
    cnp.PyArray_ENABLEFLAGS(sink, cnp.NPY_ARRAY_WRITEABLE)
    if len(kernel.results) > 1:
        slots[RESULT + 1] = slots[RESULT]
    slots[RESULT] = <PyObject*>sink
    results = run_kernel(kernel, slots, dtype, double_precision, <double*>totals.data)
    return totals, results[1] if type(results) is tuple else None
