"""GPT-2 inference in plain NumPy, on distilgpt2's weights. --fastact swaps only GELU and softmax.

Needs the `examples` extra, and downloads the model (350 MB) from the Hugging Face hub.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import fastact

MODEL, HEAD_SIZE = "distilbert/distilgpt2", 64
STORY = (
    "The lighthouse keeper climbed the stairs each evening, trimmed the wick, and wrote down the weather. "
    "Ships passed far out, and none of their crews knew his name. "
)
Function = Callable[[Any], Any]


def gelu(x: Any) -> Any:
    # Python floats keep this in float32, and x * x * x is far quicker than x**3.
    return 0.5 * x * (1 + np.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))


def softmax(x: Any) -> Any:
    terms = np.exp(x - x.max(-1, keepdims=True))
    return terms / terms.sum(-1, keepdims=True)


class Model:
    def __init__(self, weights: dict[str, Any], use_fastact: bool) -> None:
        self.weights = {name.removeprefix("transformer."): array for name, array in weights.items()}
        self.layers = sum(name.endswith("ln_1.weight") for name in weights)
        self.gelu, self.softmax = (fastact.gelu_tanh, fastact.softmax) if use_fastact else (gelu, softmax)
        self.past: dict[int, Any] = {}
        self.length = 0
        self.activation_seconds = 0.0

    def timed(self, function: Function, x: Any) -> Any:
        start = time.perf_counter()
        result = function(x)
        self.activation_seconds += time.perf_counter() - start
        assert result.dtype == np.float32
        return result

    def linear(self, name: str, x: Any) -> Any:
        return x @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def normalize(self, name: str, x: Any) -> Any:
        scores = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return scores * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def attend(self, layer: int, x: Any, mask: Any) -> Any:
        heads = self.linear(f"h.{layer}.attn.c_attn", x).reshape(len(x), 3, -1, HEAD_SIZE).transpose(1, 2, 0, 3)
        if layer not in self.past:
            self.past[layer] = np.empty((2, heads.shape[1], len(self.weights["wpe.weight"]), HEAD_SIZE), np.float32)
        self.past[layer][:, :, self.length - len(x) : self.length] = heads[1:]
        keys, values = self.past[layer][:, :, : self.length]
        shares = self.timed(self.softmax, (heads[0] * HEAD_SIZE**-0.5) @ keys.transpose(0, 2, 1) + mask)
        return self.linear(f"h.{layer}.attn.c_proj", (shares @ values).transpose(1, 0, 2).reshape(x.shape))

    def next_token(self, tokens: list[int]) -> int:
        """Reads `tokens`, after those it has already read, and returns the likeliest to follow."""
        first, self.length = self.length, self.length + len(tokens)
        x = self.weights["wte.weight"][tokens] + self.weights["wpe.weight"][first : self.length]
        mask = np.triu(np.full((len(tokens), self.length), -1e10, np.float32), first + 1)
        for layer in range(self.layers):
            x = x + self.attend(layer, self.normalize(f"h.{layer}.ln_1", x), mask)
            hidden = self.linear(f"h.{layer}.mlp.c_fc", self.normalize(f"h.{layer}.ln_2", x))
            x = x + self.linear(f"h.{layer}.mlp.c_proj", self.timed(self.gelu, hidden))
        logits = self.weights["wte.weight"] @ self.normalize("ln_f", x[-1])
        return int(self.timed(self.softmax, logits).argmax())


def generate(weights: dict[str, Any], prompt: list[int], count: int, use_fastact: bool) -> tuple[list[int], Any]:
    """The new tokens, and seconds as (prompt, decoding) by (in activations, end to end)."""
    model, start = Model(weights, use_fastact), time.perf_counter()
    tokens = [model.next_token(prompt)]
    reading = np.array([model.activation_seconds, time.perf_counter() - start])
    while len(tokens) < count:
        tokens.append(model.next_token(tokens[-1:]))
    return tokens, np.array([reading, [model.activation_seconds, time.perf_counter() - start] - reading])


def main() -> None:
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fastact", action="store_true", help="use fastact's GELU and softmax")
    parser.add_argument("--compare", action="store_true", help="run both ways in turn, and check the tokens")
    parser.add_argument("--prompt", default=STORY * 20, help="of which the first 512 tokens are read")
    options = parser.parse_args()
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer = (
        tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    )  # Python 3.10 has only tokenizers 0.
    weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
    prompt = tokenizer.encode(options.prompt).ids[:512]

    sides = (False, True) if options.compare else (options.fastact,)
    runs = [[generate(weights, prompt, 64, side) for side in sides] for _ in range(7 if options.compare else 1)]
    if any(tokens != runs[0][0][0] for run in runs for tokens, _ in run):
        raise SystemExit("the runs gave different tokens")
    print(tokenizer.decode(runs[0][0][0]), end="\n\n")
    for side, seconds in zip(sides, np.median([[seconds for _, seconds in run] for run in runs], 0), strict=True):
        for phase, (activations, whole) in zip((f"{len(prompt)}-token prompt", "63 more tokens"), seconds, strict=True):
            name = "fastact" if side else "NumPy"
            print(f"{name:8}{phase:18}{activations * 1e3:7.1f} ms in activations{whole * 1e3:8.0f} ms end to end")


if __name__ == "__main__":
    main()
