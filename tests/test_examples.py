"""The examples run, and learn what they claim. So do the examples in the docs."""

import doctest
import re
from pathlib import Path

import pytest
from matplotlib import image, pyplot

import fastact as fa
from examples import deep_stack, digits_mlp, learnable_snake, lstm, physics_informed, rbf_curve, sklearn_mlp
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
