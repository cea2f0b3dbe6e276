"""The benchmark's whole programs agree in every library, here on small random weights."""

import pkgutil

import numpy as np
import pytest

from benchmarks.programs import language, learning, with_fastact, with_numpy

WIDTH, HIDDEN, WORDS, LONGEST = 32, 48, 50, 40
CONFIG = {
    "n_embd": WIDTH, "n_head": 4, "n_layer": 2, "layer_norm_epsilon": 1e-5,
    "hidden_size": WIDTH, "num_attention_heads": 4, "num_key_value_heads": 2, "num_hidden_layers": 2,
    "rms_norm_eps": 1e-5, "layer_norm_eps": 1e-12, "rope_theta": 100,
}  # fmt: skip
NORM, SQUARE, UP, DOWN = (WIDTH,), (WIDTH, WIDTH), (HIDDEN, WIDTH), (WIDTH, HIDDEN)
# The prefix of the layers, their parts, and the other parts.
SHAPES = {
    language.Gpt2: (
        "h",
        {"ln_1": NORM, "ln_2": NORM, "attn.c_attn": (WIDTH, 3 * WIDTH), "attn.c_proj": SQUARE, "mlp.c_fc": DOWN,
         "mlp.c_proj": UP},
        {"wte": (WORDS, WIDTH), "wpe": (LONGEST, WIDTH), "ln_f": NORM},
    ),
    language.Llama: (
        "model.layers",
        {"input_layernorm": NORM, "post_attention_layernorm": NORM, "self_attn.q_proj": SQUARE,
         "self_attn.k_proj": (16, WIDTH), "self_attn.v_proj": (16, WIDTH), "self_attn.o_proj": SQUARE,
         "mlp.gate_proj": UP, "mlp.up_proj": UP, "mlp.down_proj": DOWN},
        {"model.embed_tokens": (WORDS, WIDTH), "model.norm": NORM},
    ),
    language.Bert: (
        "encoder.layer",
        {"attention.self.query": SQUARE, "attention.self.key": SQUARE, "attention.self.value": SQUARE,
         "attention.output.dense": SQUARE, "attention.output.LayerNorm": NORM, "intermediate.dense": UP,
         "output.dense": DOWN, "output.LayerNorm": NORM},
        {"embeddings.word_embeddings": (WORDS, WIDTH), "embeddings.position_embeddings": (LONGEST, WIDTH),
         "embeddings.token_type_embeddings": (2, WIDTH), "embeddings.LayerNorm": NORM},
    ),
}  # fmt: skip
TEXT = "the tide came in, and the tide went out. " * 4


@pytest.fixture(
    params=[
        "with_fastact:Library",
        *(pytest.param(f"with_torch:{name}", marks=pytest.mark.peers) for name in ("Library", "Fused")),
    ]
)
def library(request):
    if "torch" in request.param:
        pytest.importorskip("torch")
    return pkgutil.resolve_name(f"benchmarks.programs.{request.param}")()


def model(kind, library):
    rng, (prefix, parts, others), weights = np.random.default_rng(0), SHAPES[kind], {}
    for name, shape in (others | {f"{prefix}.{k}.{part}": parts[part] for k in (0, 1) for part in parts}).items():
        weights[f"{name}.weight"] = rng.standard_normal(shape, np.float32) / (1 if shape == NORM else 3)
        weights[f"{name}.bias"] = rng.standard_normal(shape[-1 if kind is language.Gpt2 else 0], np.float32) / 9
    return kind(library, weights, CONFIG, *[LONGEST] * (kind is not language.Bert))


@pytest.mark.parametrize("kind", [language.Gpt2, language.Llama])
def test_a_decoder_agrees_with_numpy_and_with_reading_everything_again(kind, library):
    output = model(kind, library).continuation([1, 2, 3], 0, 20)
    assert len(set(output)) > 4
    np.testing.assert_allclose(output, model(kind, with_numpy.Library()).continuation([1, 2, 3], 0, 20), 1e-4)
    np.testing.assert_allclose(model(kind, library).continuation([1, 2, 3, *output[:-2]], 0, 1), output[-2:], 1e-4)


def test_the_encoder_agrees_with_numpy_and_ignores_padding(library):
    passages = [[4, 9, 1], [7, 7, 2, 30, 5, 8]]
    together = model(language.Bert, library).embeddings(passages)
    apart = [model(language.Bert, with_numpy.Library()).embeddings([passage])[0] for passage in passages]
    np.testing.assert_allclose(together, apart, atol=1e-4)


def problems(library):
    return learning.mlp(library, 64, 32, 30), learning.lstm(library, TEXT, 48, 8, 5, 30)


def test_training_lowers_the_loss_as_in_numpy(library):
    for problem, plain in zip(problems(library), problems(with_numpy.Library()), strict=True):
        losses = learning.train(*problem)
        assert losses[-1] < 0.9 * losses[0]
        np.testing.assert_allclose(losses, learning.train(*plain), 1e-4)


def test_the_gradients_are_those_of_the_loss(rng):
    for library, gradients_of, parameters, batches in problems(with_fastact.Library()):
        for k, gradient in enumerate(gradients_of(library, parameters, *batches[0])[1]):
            step = np.sign(gradient) * rng.random(gradient.shape, np.float32) / 200
            moved = ([*parameters[:k], parameters[k] + sign * step, *parameters[k + 1 :]] for sign in (1, -1))
            above, below = (gradients_of(library, values, *batches[0])[0] for values in moved)
            assert (above - below) / 2 == pytest.approx(np.vdot(gradient, step), rel=0.01)
