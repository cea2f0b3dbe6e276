"""The examples run, and learn what they claim. So do the examples in the docs."""

import doctest
import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from matplotlib import image, pyplot

import fastact as fa
from benchmarks import everyday, training
from benchmarks.published import PUBLISHED
from examples import deep_stack, digits_mlp, gpt2, learnable_snake, lstm, physics_informed, rbf_curve, sklearn_mlp
from tests.random_formulas import NUMPY
from tests.support import run_python
from tools import write_docs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_mlp_learns_digits():
    assert digits_mlp.train() > 0.95


def test_the_rbf_network_fits_its_curve():
    before, after = rbf_curve.fit()
    assert after < min(0.03, before / 3)


def test_snake_units_gain_from_learning_their_frequencies():
    assert learnable_snake.fit() < min(0.01, learnable_snake.fit(learns_frequencies=False) / 2)


def test_the_lstm_remembers():
    assert lstm.train() > 0.95


def test_the_physics_informed_network_solves_its_equation():
    assert physics_informed.solve() < 0.01


def test_the_deep_stack_shows_both_failures(tmp_path):
    assert deep_stack.gradient_sizes("sigmoid")[0] < 1e-5 < 0.1 < deep_stack.gradient_sizes("relu")[0]
    fastest = deep_stack.RATES[-1]
    assert deep_stack.dead_share("relu", fastest) > 2 * deep_stack.dead_share("relu", 0)
    assert deep_stack.dead_share("leaky_relu", fastest) == 0
    deep_stack.draw(tmp_path / "stack.png")
    assert image.imread(tmp_path / "stack.png").std() > 0.05


def test_gpt2_gives_the_same_tokens_either_way_and_without_its_cache(rng):
    """On small random weights; `python -m examples.gpt2 --compare` checks the real ones."""
    shapes = {"wte.weight": (50, 128), "wpe.weight": (40, 128), "ln_f.weight": (128,), "ln_f.bias": (128,)}
    parts = {"ln_1": (128,), "ln_2": (128,), "attn.c_attn": (128, 384), "attn.c_proj": (128, 128),
             "mlp.c_fc": (128, 512), "mlp.c_proj": (512, 128)}  # fmt: skip
    for layer in range(2):
        for name, shape in parts.items():
            shapes |= {f"h.{layer}.{name}.weight": shape, f"h.{layer}.{name}.bias": shape[-1:]}
    weights = {
        name: rng.standard_normal(shape, np.float32) / (5 if name.endswith("bias") or "c_attn" in name else 1)
        for name, shape in shapes.items()
    }
    tokens = gpt2.generate(weights, [1, 2, 3], 20, use_fastact=True)[0]
    assert len(set(tokens)) > 3
    assert tokens == gpt2.generate(weights, [1, 2, 3], 20, use_fastact=False)[0]
    assert gpt2.generate(weights, [1, 2, 3, *tokens[:-1]], 1, use_fastact=True)[0] == tokens[-1:]


@pytest.mark.parametrize("activation", sklearn_mlp.HIDDEN)
def test_scikit_learns_mlp_trains_alike(activation):
    stock, swapped = (sklearn_mlp.train(activation, side, epochs=2)[1] for side in (False, True))
    assert swapped == pytest.approx(stock, rel=1e-9)


def test_scikit_learns_own_tests_pass_with_the_tables_swapped():
    options = "-q -p examples.sklearn_mlp -p no:cacheprovider -W default --pyargs sklearn.neural_network.tests.test_mlp"
    assert " passed" in run_python("import sys, pytest; sys.exit(pytest.main(sys.argv[1:]))", *options.split())


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.peers] * (page.name == "compiled.md"))
        for page in PAGES
        if ">>>" in page.read_text("utf-8")
    ],
)
def test_examples_in_the_docs_print_what_they_show(page):
    if page.name == "compiled.md":
        pytest.importorskip("numba")
    sessions = "\n".join(re.findall(r"```pycon\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    example = doctest.DocTestParser().get_doctest(sessions, {}, page.name, str(page), 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(example)
    pyplot.close("all")
    assert (outcome.failed, outcome.attempted > 0) == (0, True)


def test_the_docs_cover_the_catalogue():
    assert write_docs.properties_table() in (ROOT / "docs" / "choosing.md").read_text("utf-8")
    for page in ("api.md", "accuracy.md"):
        text = (ROOT / "docs" / page).read_text("utf-8")
        assert [name for name in fa.names() if f"`{name}`" not in text] == []


@pytest.mark.parametrize("name", everyday.calls())
def test_each_everyday_benchmark_times_the_same_thing_on_both_sides(name):
    ours, theirs = (everyday.calls()[name][side]() for side in (0, 1))
    for one, other in zip(*(r if isinstance(r, tuple) else (r,) for r in (ours, theirs)), strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("activation", training.ACTIVATIONS)
def test_the_training_benchmark_times_the_same_step_on_both_sides(activation):
    steps = training.with_fastact, training.with_numpy
    (loss, ours), (expected, theirs) = (step(activation, *training.problem(32, 64)) for step in steps)
    assert loss == pytest.approx(expected, rel=1e-5)
    for mine, other in zip(sum(ours, ()), sum(theirs, ()), strict=True):
        np.testing.assert_allclose(mine, other, atol=1e-6)


@pytest.mark.parametrize("name", PUBLISHED)
def test_each_published_formula_has_its_slope_right(name):
    x, (value, slope) = np.linspace(-3.1, 3, 20), PUBLISHED[name]
    np.testing.assert_allclose(fa.define(partial(value, NUMPY)).derivative(x), slope(NUMPY, x), atol=1e-9)
