"""ONNX Runtime: its own operator where it has one, and otherwise the NumPy spelling traced into a graph."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidGraph
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

from benchmarks import formulas
from benchmarks.cells import NUMPY_ONLY, Cell, Run
from benchmarks.inputs import placed

VERSION = onnxruntime.__version__
onnxruntime.set_default_logger_severity(4)
# One arena for all sessions, as a program with one model has.
onnxruntime.create_and_register_allocator(
    onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    ),
    onnxruntime.OrtArenaCfg({}),
)

#: Inputs that a model would hold as initializers, which lets the optimiser pack and fuse them.
WEIGHTS = ("weights", "weight", "bias", "slope")
UFUNCS = {
    "add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "negative": "Neg", "absolute": "Abs",
    "exp": "Exp", "log": "Log", "sqrt": "Sqrt", "tanh": "Tanh", "maximum": "Max", "minimum": "Min",
    "greater": "Greater", "greater_equal": "GreaterOrEqual", "less": "Less", "bitwise_and": "And",
    "positive": "Identity", "expit": "Sigmoid",
}  # fmt: skip
COMPOSED = {
    "square": lambda x: x * x,
    "expm1": lambda x: np.exp(x) - 1,
    "log1p": lambda x: np.log(x + 1),
    "logit": lambda x: np.log(x / (1 - x)),
    "ndtr": lambda x: (x * 0.7071067811865476).op("Erf") * 0.5 + 0.5,
}
OPERATORS = {
    "relu": "Relu", "leaky_relu": "LeakyRelu", "hard_swish": "HardSwish", "threshold": "ThresholdedRelu",
    "sigmoid": "Sigmoid", "softsign": "Softsign", "elu": "Elu", "selu": "Selu", "celu": "Celu",
    "softplus": "Softplus", "gelu": "Gelu", "mish": "Mish", "hard_shrink": "Shrink",
}  # fmt: skip
NATIVE: dict[str, Callable[..., Any]] = {name: lambda x, op=op: x.op(op) for name, op in OPERATORS.items()} | {
    "hard_sigmoid": lambda x: x.op("HardSigmoid", alpha=1 / 6),
    "sparse_sigmoid": lambda x: x.op("HardSigmoid", alpha=0.5),
    "soft_shrink": lambda x: x.op("Shrink", bias=0.5),
    "gelu_tanh": lambda x: x.op("Gelu", approximate="tanh"),
    "silu": lambda x: x * x.op("Sigmoid"),  # The optimiser fuses these two.
    "swish": lambda x: x * x.op("Sigmoid"),
    "quick_gelu": lambda x: x * (x * 1.702).op("Sigmoid"),
    "log_sigmoid": lambda x: -(-x).op("Softplus"),
    "swiglu": lambda gate, value: gate * gate.op("Sigmoid") * value,
    "geglu": lambda gate, value: gate.op("Gelu") * value,
    "glu": lambda x: x.half(0) * x.half(1).op("Sigmoid"),
    "dense": lambda x, w, b: (x.op("MatMul", w) + b).op("Gelu"),
    "causal_softmax": lambda x, mask: (x + mask).op("Softmax"),
    "layer_norm": lambda x, weight, bias: x.op("LayerNormalization", weight, bias, epsilon=1e-5),
    "rms_norm": lambda x, weight: x.op("SimplifiedLayerNormalization", weight, epsilon=1e-6, axis=-1),
}
OWN = NATIVE.keys() - {"log_sigmoid", "sparse_sigmoid"} | {"identity", "tanh", "exponential"}


class Traced(NDArrayOperatorsMixin):
    """A value in the graph that `nodes` is growing into."""

    def __init__(self, nodes: list[Any], name: str, dtype: Any, shape: tuple[int, ...], is_flag: bool = False) -> None:
        self.nodes, self.name, self.dtype, self.shape, self.is_flag = nodes, name, dtype, shape, is_flag

    def _name_of(self, value: Any) -> str:
        if isinstance(value, Traced):
            return value.name
        constant = numpy_helper.from_array(value if isinstance(value, np.ndarray) else np.array(value, self.dtype))
        return self._node("Constant", [], value=constant).name

    def _node(self, operator: str, inputs: list[str], **attributes: Any) -> Traced:
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return Traced(self.nodes, name, self.dtype, self.shape, operator.startswith(("Greater", "Less", "And")))

    def op(self, operator: str, *others: Any, **attributes: Any) -> Traced:
        return self._node(operator, [self._name_of(value) for value in (self, *others)], **attributes)

    def astype(self, dtype: Any) -> Traced:
        return self.op("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def half(self, which: int) -> Traced:
        width = self.shape[-1] // 2
        return self.op("Slice", np.array([which * width]), np.array([(which + 1) * width]), np.array([-1]))

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any) -> Traced:
        if ufunc.__name__ in COMPOSED:
            return COMPOSED[ufunc.__name__](*inputs)
        if ufunc is np.multiply:
            inputs = tuple(v.astype(self.dtype) if getattr(v, "is_flag", False) else v for v in inputs)
        return self._node(UFUNCS[ufunc.__name__], [self._name_of(value) for value in inputs])

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Traced:
        return self.op("Clip", *arguments[1:]) if function is np.clip else NotImplemented


def _functions(cell: Cell) -> list[Callable[..., Any]]:
    """The operator comes first; the traced graph stands in only where that has no kernel."""
    name, forward = cell.function, cell.part == "value"
    if cell.is_softmax and forward:
        if name == "logsumexp":
            return [lambda x: x.op("ReduceLogSumExp", np.array([cell.axis]), keepdims=0)]
        return [lambda x: x.op("Softmax" if name == "softmax" else "LogSoftmax", axis=cell.axis)]
    if cell.variant.startswith("slope"):
        return [lambda x, slope: x.op("PRelu", slope)]
    native = [NATIVE[name]] if forward and name in NATIVE else []
    if cell.group not in ("core", "16-bit", "usage", "batches"):
        return native
    return native + formulas.elementwise(name, "from y" if formulas.trains_from_y(cell) else cell.part)[:1]


def _session(function: Callable[..., Any], cell: Cell, inputs: dict[str, Any]) -> Any:
    """None if there is no kernel for this type."""
    nodes: list[Any] = []
    traced = [Traced(nodes, name, np.dtype(cell.dtype), array.shape) for name, array in inputs.items()]
    result = function(*(t.astype(cell.dtype) if inputs[t.name].dtype != cell.dtype else t for t in traced))
    declared, used = [], {name for node in nodes for name in node.input}
    for name, array in inputs.items():
        if name in used and name not in WEIGHTS:
            shape = [f"axis{axis}" for axis in range(-array.ndim, 0)] if len(cell.batches) > 1 else array.shape
            declared.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape))
    output = helper.make_tensor_value_info(result.name, helper.np_dtype_to_tensor_dtype(np.dtype(cell.dtype)), None)
    weights = [numpy_helper.from_array(inputs[name], name) for name in WEIGHTS if name in inputs]
    graph = helper.make_graph(nodes, "cell", declared, [output], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", 0))
    options.add_session_config_entry("session.use_env_allocators", "1")
    try:
        return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    except NoKernel, InvalidGraph:  # The second is for a type that the operator does not admit.
        return None


def enters(cell: Cell) -> bool:
    # Its CPU operators do not take bfloat16.
    return cell.group not in (*NUMPY_ONLY, "formulas") and cell.dtype != "bfloat16" and bool(_functions(cell))


# A cell's batches share a session, since each session has threads of its own, which spin.
_latest: dict[Cell, Any] = {}


def spellings(cell: Cell, inputs: dict[str, Any]) -> Iterator[Run]:
    if formulas.trains_from_y(cell):
        inputs = {"y": formulas.VALUES[cell.function][0](inputs["x"]), "dy": inputs["dy"], "x": inputs["x"]}
    arrays = {name: cell.view(placed(array)) if name == "x" else placed(array) for name, array in inputs.items()}
    if cell not in _latest:
        _latest.clear()
        _latest[cell] = next(filter(None, (_session(f, cell, arrays) for f in _functions(cell))), None)
    if (session := _latest[cell]) is None:
        return
    arrays = {given.name: arrays[given.name] for given in session.get_inputs()}
    if not all(array.flags.c_contiguous for array in arrays.values()):
        yield lambda: session.run(None, arrays)[0]
        return
    values = {name: onnxruntime.OrtValue.ortvalue_from_numpy(array) for name, array in arrays.items()}
    if cell.variant in ("out", "in place"):
        binding = session.io_binding()
        # Without AVX-512, its GELU reads the input again after it has written the output.
        is_apart = cell.variant == "out" or cell.function == "gelu"
        target = placed(np.empty_like(arrays["x"])) if is_apart else arrays["x"]
        binding.bind_ortvalue_input("x", values["x"])
        binding.bind_ortvalue_output(session.get_outputs()[0].name, onnxruntime.OrtValue.ortvalue_from_numpy(target))
        yield lambda: (session.run_with_iobinding(binding), target)[1]
    else:
        yield partial(session.run_with_ort_values, None, values)
        yield lambda: session.run(None, arrays)[0]
