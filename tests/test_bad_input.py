"""Bad input gets an error that names the argument and the cause, and nothing is written."""

import ml_dtypes
import numpy as np
import pandas as pd
import pytest

import fastact as fa
from fastact import preprocessing as pp

X = np.arange(1.0, 7.0).reshape(2, 3)
READ_ONLY = np.broadcast_to(np.zeros((2, 3)), (2, 3))

SOFTMAX_LOSS, SIGMOID_LOSS = fa.softmax_cross_entropy.value_and_grad, fa.sigmoid_cross_entropy.value_and_grad
CASES = [
    (lambda out: fa.gelu(X + 0j, out=out), TypeError, "x has dtype complex128"),
    (lambda out: fa.gelu(X.astype(object), out=out), TypeError, r"Python objects; pass np.asarray\(x, float\)"),
    (lambda out: fa.gelu(X.astype(np.longdouble), out=out), TypeError, f"x has dtype {np.dtype(np.longdouble)}"),
    (lambda out: fa.gelu(["1"], out=out), TypeError, "x has dtype <U1"),
    (lambda out: fa.gelu(None), TypeError, "x is None, not a number"),
    (lambda out: fa.gelu(X.astype("m8[s]")), TypeError, "x has dtype timedelta64"),
    (lambda out: fa.gelu([[1], [2, 3]]), ValueError, "x is not a rectangular array"),
    (lambda out: fa.gelu(), TypeError, r"gelu\(\) missing required argument 'x'"),
    (lambda out: fa.elu(X, 1, out), TypeError, "pass out=, where=, dtype= by name"),
    (lambda out: fa.gelu(X, out=READ_ONLY), ValueError, "out is read-only"),
    (lambda out: fa.gelu(X, out=out.astype(int)), TypeError, "out has dtype int64"),
    (lambda out: fa.gelu(X, out=[0]), TypeError, "out must be a NumPy array"),
    (lambda out: fa.gelu(X, out=out[0]), ValueError, r"out has shape \(3,\)"),
    (lambda out: fa.gelu(X.T, out=out), ValueError, r"x \(3, 2\), out \(2, 3\)"),
    (lambda out: fa.gelu(X, where=X > 2), TypeError, "where= needs out="),
    (lambda out: fa.gelu(X, where=X, out=out), TypeError, "where has dtype float64"),
    (lambda out: fa.gelu(X, dtype=int, out=out), TypeError, "dtype must be"),
    (lambda out: fa.gelu(X, "fast", out=out), ValueError, "approximate must be one of"),
    (lambda out: fa.gelu(X, alpha=1, out=out), TypeError, r"^gelu\(\) got an unexpected keyword argument 'alpha'$"),
    (lambda out: fa.relu(X, at_zero=0, out=out), TypeError, "unexpected keyword argument 'at_zero'"),
    (lambda out: fa.elu(X, 1, alpha=1, out=out), TypeError, "got multiple values for argument 'alpha'"),
    (lambda out: fa.elu(X, "1", out=out), TypeError, "alpha has dtype"),
    (lambda out: fa.elu(X, np.nan, out=out), ValueError, "alpha must be finite"),
    (lambda out: fa.elu(X, [1, 2], out=out), ValueError, r"alpha \(2,\)"),
    (lambda out: fa.elu(X, np.ones(2)), ValueError, r"x \(2, 3\), alpha"),
    (lambda out: fa.elu(X, X * np.inf), ValueError, "alpha must be finite, not inf"),
    (lambda out: fa.softplus(X, beta=0, out=out), ValueError, "beta must be finite and not zero"),
    (lambda out: fa.celu(X, [1, 0, 1], out=out), ValueError, "alpha must be finite and not zero"),
    (lambda out: fa.soft_shrink(X, -1, out=out), ValueError, "lambd must be finite and not negative"),
    (lambda out: fa.hard_tanh(X, 2, out=out), ValueError, "min_val must not exceed max_val"),
    (lambda out: fa.get("hard_tanh", max_val=-2), ValueError, "min_val must not exceed max_val"),
    (lambda out: fa.get("gleu"), ValueError, "did you mean 'gelu'"),
    (lambda out: fa.get(3), TypeError, "must be a name"),
    (lambda out: fa.tanh.backward(X, out=out), TypeError, "one of x="),
    (lambda out: fa.tanh.backward(X, X, out=out), TypeError, "by name"),
    (lambda out: fa.tanh.backward(X, x=X, y=X, out=out), TypeError, "one of x="),
    (lambda out: fa.tanh.backward(X.T, x=X, out=out), ValueError, r"dy \(3, 2\)"),
    (lambda out: fa.gelu.backward(X, y=X, out=out), TypeError, "not monotonic"),
    (lambda out: fa.set_backend("cuda"), ValueError, "backend 'cuda' is unknown"),
    (lambda out: fa.set_num_threads(0), ValueError, "count must be at least 1"),
    (lambda out: fa.set_num_threads(1.5), TypeError, "count must be an integer"),
    (lambda out: fa.softmax(X, 2, out=out), np.exceptions.AxisError, "axis 2"),
    (lambda out: fa.softmax(X, (0, -2), out=out), ValueError, "names an axis twice"),
    (lambda out: fa.softmax(X, 1.0, out=out), TypeError, "axis must be an integer"),
    (lambda out: fa.softmax(X, temperature=0, out=out), ValueError, "temperature must be positive"),
    (
        lambda out: fa.softmax(X, temperature=np.nan, out=out),
        ValueError,
        "temperature must be positive and finite, not nan",
    ),
    (lambda out: fa.softmax(X, where=[True, False], out=out), ValueError, "where has shape"),
    (lambda out: fa.softmax(X, out=READ_ONLY), ValueError, "out is read-only"),
    (lambda out: fa.softmax(X[0], out=out), ValueError, "out has shape"),
    (lambda out: fa.softmax.backward(X.T, y=X, out=out), ValueError, "dy has shape"),
    (lambda out: fa.softmax.backward(X, x=X), TypeError, "softmax.backward"),
    (lambda out: fa.logsumexp.backward(X[0], x=X, axis=1), ValueError, "dy has shape"),
    (lambda out: fa.glu(X), ValueError, "odd length 3"),
    (lambda out: fa.swiglu(X, X.T, out=out), ValueError, r"gate \(2, 3\), value \(3, 2\)"),
    (lambda out: fa.geglu(X, X, "yes", out=out), ValueError, "approximate must be"),
    (lambda out: fa.dense(X, X, out=out), ValueError, r"x has shape \(2, 3\), but weights"),
    (lambda out: fa.dense(X, np.ones((3, 3, 1)), out=out), ValueError, "weights must have shape"),
    (lambda out: fa.dense(X, np.eye(3), np.ones(2), out=out), ValueError, "bias has shape"),
    (lambda out: fa.dense(X, np.eye(3), None, "rlu", out=out), ValueError, "'rlu' is not the name"),
    (lambda out: fa.dense(X, np.eye(3), None, fa.get("elu", alpha=[1, 2]), out=out), ValueError, "alpha has shape"),
    (lambda out: fa.dense(X, X[0], None, "softmax"), ValueError, "softmax needs weights"),
    (lambda out: fa.rbf.gaussian(X, X.T), ValueError, "but centers of shape"),
    (lambda out: fa.rbf.gaussian(X, X, [1, -1]), ValueError, "sigma must be positive"),
    (
        lambda out: fa.rbf.multiquadric(X, X, [1, 1, 1]),
        ValueError,
        r"a has shape \(3,\), which does not broadcast to \(2,\)",
    ),
    (lambda out: pp.zscore(X * [1, np.inf, 1], out=out), ValueError, "column 1 of x holds an infinity.*clean"),
    (lambda out: pp.minmax.fit(X)(X * [1, 1, -np.inf], out=out), ValueError, "column 2 of x holds an infinity"),
    (lambda out: pp.zscore(X, ddof=2, out=out), ValueError, "ddof=2 leaves no degrees of freedom"),
    (lambda out: pp.minmax(X, 0, (1, 0), out=out), ValueError, "feature_range must be"),
    (lambda out: pp.log(X, offset=[0, -2, 0], out=out), ValueError, "column 1 of x reaches 2.0"),
    (lambda out: pp.log.fit(X)(-X, out=out), ValueError, "column 0 of x"),
    (lambda out: pp.zscore.fit(X[:0]), ValueError, "x is empty"),
    (lambda out: pp.zscore.fit(X.T)(X, out=out), ValueError, r"fitted on columns of shape \(any, 2\)"),
    (lambda out: pp.zscore(pd.DataFrame({"age": [1], "city": ["Oslo"]})), TypeError, "column 'city' of x"),
    (lambda out: fa.relu(pd.DataFrame({"age": [1], "city": ["Oslo"]})), TypeError, "column 'city' of x"),
    (lambda out: pp.outliers(X, method="sigma"), ValueError, "method must be one of"),
    (lambda out: pp.outliers(X, threshold=-1), ValueError, "threshold must be positive"),
    (lambda out: pp.clean(X, "mode"), ValueError, "fill must be one of"),
    (lambda out: pp.clean(X.astype("f2"), 1e6), ValueError, "does not fit in float16"),
    (lambda out: pp.clean(X * [1, np.nan, 1]), ValueError, "column 1 of x has no finite value"),
    (lambda out: fa.diagnose("relu", X[0]), ValueError, r"z must have shape \(samples, units\)"),
    (lambda out: fa.diagnose("relu", X * np.nan), ValueError, "z holds NaN"),
    (lambda out: fa.diagnose("logit", X), ValueError, "logit has no finite slope"),
    (lambda out: fa.relu([1, pd.NA]), TypeError, "x holds a NAType, not a number"),
    (lambda out: pp.minmax(X, 0, (-1e308, 1e308), out=out), ValueError, "a finite way apart"),
    (lambda out: fa.get("gelu", alpha=1), TypeError, "gelu has no parameter 'alpha'"),
    (lambda out: fa.softmax(X, temperature=[1, 2, 3], out=out), ValueError, "temperature has shape"),
    (
        lambda out: fa.softmax(X, temperature=[1, 0], out=out),
        ValueError,
        "temperature must be positive and finite, not 0",
    ),
    (lambda out: fa.softmax(X, bias=[1, 2], out=out), ValueError, r"bias has shape \(2,\)"),
    (lambda out: fa.softmax(X, 0, causal=True, out=out), ValueError, "causal=True needs the shape"),
    (lambda out: fa.softmax(X, causal="yes", out=out), ValueError, "causal must be one of"),
    (lambda out: fa.softmax.backward(X, y=X, bias=X, wrt="bias", out=out), ValueError, "out is for the gradient of x"),
    (lambda out: fa.logsumexp(X, b=[1, 2]), ValueError, "b has shape"),
    (lambda out: fa.layer_norm(X, X[:, 0], out=out), ValueError, r"weight has shape \(2,\).*\(3,\)"),
    (lambda out: fa.layer_norm(X, None, X, out=out), ValueError, r"bias has shape \(2, 3\)"),
    (lambda out: fa.layer_norm(X, eps=-1e-5, out=out), ValueError, "eps must be finite and not negative"),
    (lambda out: fa.rms_norm(X, eps=X[0], out=out), ValueError, "eps must be one number"),
    (lambda out: fa.rms_norm.backward(X, x=X, wrt="bias", out=out), ValueError, "wrt must be one of 'x', 'weight',"),
    (lambda out: fa.swiglu.backward(X, gate=X, value=X, wrt=("gate", "gate")), ValueError, "names a gradient twice"),
    (lambda out: fa.dense.vjp(X, X.T)[1](np.eye(2), wrt=()), ValueError, "wrt must be one of 'x', 'weights'"),
    (lambda out: fa.dense.vjp(X, X.T)[1](X), ValueError, r"dy has shape \(2, 3\)"),
    (lambda out: fa.dense.vjp(X, X.T)[1](), TypeError, "missing required argument 'dy'"),
    (lambda out: SOFTMAX_LOSS(X, [0, 3], out=out), ValueError, r"targets\[1\] is 3, .* 3 classes"),
    (lambda out: SOFTMAX_LOSS(X, [-100, 0], out=out), ValueError, r"targets\[0\] is -100, .* ignore_index"),
    (lambda out: SOFTMAX_LOSS(X, [0, 0.5], out=out), ValueError, r"targets\[1\] is 0.5"),
    (lambda out: SOFTMAX_LOSS(X, [[0], [1]], out=out), ValueError, r"class indices of shape \(2,\)"),
    (lambda out: SOFTMAX_LOSS(X, X, out=out), ValueError, "targets holds 6.0, but a probability"),
    (lambda out: SOFTMAX_LOSS(X, X / 9, ignore_index=0, out=out), ValueError, "ignore_index needs targets"),
    (lambda out: SOFTMAX_LOSS(X, [0, 1], ignore_index=0.5, out=out), TypeError, "ignore_index must be an integer"),
    (lambda out: SOFTMAX_LOSS(X, [0, 1], weight=2, out=out), ValueError, "but there are 3 classes"),
    (lambda out: SOFTMAX_LOSS(X, [0, 1], reduction="avg", out=out), ValueError, "reduction must be one of"),
    (
        lambda out: SOFTMAX_LOSS(X, [0, 1], label_smoothing=2, out=out),
        ValueError,
        "label_smoothing must be from 0 to 1",
    ),
    (
        lambda out: fa.softmax_cross_entropy.backward([1, 1], logits=X, targets=[0, 1], out=out),
        ValueError,
        "the loss is one number",
    ),
    (lambda out: SIGMOID_LOSS(X, np.sign(X - 2.5).astype(int), out=out), ValueError, "targets holds -1, but"),
    (lambda out: SIGMOID_LOSS(X, [0, 1, 0], out=out), ValueError, "pass one for each logit"),
    (lambda out: SIGMOID_LOSS(X, X > 2, pos_weight=[1, 2], out=out), ValueError, "pos_weight has shape"),
    (lambda out: fa.softmax(X, temperature=5e-324, out=out), ValueError, "temperature must be a normal float64"),
    (lambda out: fa.swish(X, 1e301, out=out), ValueError, "beta must be at most 1e100 in size"),
    (lambda out: fa.elu.derivative(X, [1, 1, 1e301], out=out), ValueError, "alpha must be at most 1e100 in size"),
    (lambda out: fa.hard_sigmoid(X, 1e-310, out=out), ValueError, "slope must be at least 1e-100 in size"),
    (lambda out: fa.squareplus(X, 1e-310, out=out), ValueError, "b must be at least 1e-100 in size"),
    (lambda out: pp.clean(X, [1, 2]), ValueError, "fill has shape"),
    (lambda out: fa.diagnose("relu", X, 2), np.exceptions.AxisError, "axis 2"),
    (lambda out: fa.plot(), TypeError, "one or more activations"),
]


@pytest.mark.parametrize(("call", "kind", "message"), CASES, ids=[case[2] for case in CASES])
def test_error_is_clear_and_nothing_is_written(call, kind, message, backend):
    out = np.full((2, 3), 7.0)
    with pytest.raises(kind, match=message):
        call(out)
    assert (out == 7).all()


OTHER_TYPES = [kind for name, kind in vars(ml_dtypes).items() if isinstance(kind, type) and name != "bfloat16"]


@pytest.mark.parametrize("kind", [kind for kind in OTHER_TYPES if issubclass(kind, np.generic)])
def test_no_other_type_passes_as_a_float(kind, backend):
    arena = np.full(256, 0x55, "u1")
    strange = arena[: 20 * np.dtype(kind).itemsize].view(kind)
    for function in (fa.softmax, fa.relu, pp.zscore):
        with pytest.raises(TypeError, match="out has dtype"):
            function(np.ones(20, np.float32), out=strange)
        with pytest.raises(TypeError, match="x has dtype"):
            function(strange)
    assert (arena == 0x55).all()
