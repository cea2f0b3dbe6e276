"""GPT-2, a BERT encoder and a Llama-type decoder. Weights and settings have the names of their Hugging Face files."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.programs.with_numpy import Library

type Named = dict[str, Any]


def _layers(weights: Named, prefix: str, count: int) -> Iterator[Named]:
    for start in (f"{prefix}.{layer}." for layer in range(count)):
        yield {name.removeprefix(start): array for name, array in weights.items() if name.startswith(start)}


def _native(library: Library, *arrays: Any) -> list[Any]:
    return [library.array(array) for array in arrays]


def _pair(library: Library, weights: Named, name: str) -> list[Any]:
    """Weights that are stored as (out, in), as (in, out); and their bias."""
    return _native(library, weights[f"{name}.weight"].T, weights[f"{name}.bias"])


class Decoder:
    """Reads a prompt, and then one token at a time, keeping each layer's keys and values."""

    def __init__(self, library: Library, layers: int, key_heads: int, head_size: int, longest: int) -> None:
        self.library, self.past = library, library.empty(layers, 2, 1, key_heads, longest, head_size)

    def attend(self, layer: int, first: int, heads: Any) -> Any:
        """`heads` has each token's queries, keys and values."""
        past, last, heads = self.past[layer], first + len(heads), heads.swapaxes(0, 1)
        queries = len(heads) - 2 * past.shape[2]
        past[:, 0, :, first:last] = heads[queries:].reshape(2, -1, *heads.shape[1:])
        return self.library.attend(heads[None, :queries], past[0, :, :, :last], past[1, :, :, :last])

    def logits(self, tokens: list[int], first: int) -> Any:
        """Of the token that follows these, which start at position `first`."""
        raise NotImplementedError

    def continuation(self, tokens: list[int], first: int, count: int) -> list[float]:
        """The likeliest tokens, and then the logit of the last."""
        chosen = []
        for _ in range(count):
            logits = self.logits(tokens, first)
            first, tokens = first + len(tokens), [int(np.asarray(logits).argmax())]
            chosen += tokens
        return [*chosen, float(logits[0, tokens[0]])]


class Gpt2(Decoder):
    """Radford et al. (2019)."""

    def __init__(self, library: Library, weights: Named, config: Named, longest: int) -> None:
        self.size, self.eps, self.layers = config["n_embd"] // config["n_head"], config["layer_norm_epsilon"], []
        super().__init__(library, config["n_layer"], config["n_head"], self.size, longest)
        scale = np.repeat(np.float32([self.size**-0.5, 1, 1]), config["n_embd"])
        for layer in _layers(weights, "h", config["n_layer"]):
            layer |= {name: layer[name] * scale for name in ("attn.c_attn.weight", "attn.c_attn.bias")}
            parts = ("ln_1", "attn.c_attn", "attn.c_proj", "ln_2", "mlp.c_fc", "mlp.c_proj")
            self.layers.append([_native(library, layer[f"{part}.weight"], layer[f"{part}.bias"]) for part in parts])
        self.words, self.places = _native(library, weights["wte.weight"], weights["wpe.weight"])
        self.last_norm = _pair(library, weights, "ln_f")

    def logits(self, tokens: list[int], first: int) -> Any:
        library, x = self.library, self.words[tokens] + self.places[first : first + len(tokens)]
        for layer, (norm, projection, merge, second_norm, up, down) in enumerate(self.layers):
            heads = library.linear(library.layer_norm(x, *norm, self.eps), *projection).reshape(len(x), -1, self.size)
            x = library.add_linear(x, self.attend(layer, first, heads), *merge)
            x = library.add_linear(
                x, library.linear_gelu(library.layer_norm(x, *second_norm, self.eps), *up, "tanh"), *down
            )
        return library.matmul(library.layer_norm(x[-1:], *self.last_norm, self.eps), self.words.T)


class Llama(Decoder):
    """Touvron et al. (2023), with shared key heads and tied embeddings."""

    def __init__(self, library: Library, weights: Named, config: Named, longest: int) -> None:
        count, heads, key_heads = (config[f"num_{n}"] for n in ("hidden_layers", "attention_heads", "key_value_heads"))
        self.size, self.eps, self.layers = config["hidden_size"] // heads, config["rms_norm_eps"], []
        super().__init__(library, count, key_heads, self.size, longest)
        for layer in _layers(weights, "model.layers", count):
            q, k, v, merge = (layer[f"self_attn.{part}_proj.weight"] for part in "qkvo")
            norms = layer["input_layernorm.weight"], layer["post_attention_layernorm.weight"]
            mlp = (layer[f"mlp.{part}_proj.weight"].T for part in ("gate", "up", "down"))
            self.layers.append(_native(library, *norms, np.vstack([q * self.size**-0.5, k, v]).T, merge.T, *mlp))
        self.words, self.last_norm = _native(
            library, weights["model.embed_tokens.weight"], weights["model.norm.weight"]
        )
        angles = np.arange(longest)[:, None, None] * config["rope_theta"] ** -(np.arange(0, self.size, 2) / self.size)
        self.cos, self.sin = _native(library, np.float32(np.cos(angles)), np.float32(np.sin(angles)))
        self.rotated_heads = heads + key_heads

    def logits(self, tokens: list[int], first: int) -> Any:
        library, x = self.library, self.words[tokens]
        cos, sin = self.cos[first : first + len(x)], self.sin[first : first + len(x)]
        for layer, (norm, second_norm, projection, merge, gate, up, down) in enumerate(self.layers):
            heads = library.matmul(library.rms_norm(x, norm, self.eps), projection).reshape(len(x), -1, self.size)
            library.rotate(heads[:, : self.rotated_heads], cos, sin)
            x = library.add_linear(x, self.attend(layer, first, heads), merge)
            normed = library.rms_norm(x, second_norm, self.eps)
            x = library.add_linear(x, library.swiglu(library.matmul(normed, gate), library.matmul(normed, up)), down)
        return library.matmul(library.rms_norm(x[-1:], self.last_norm, self.eps), self.words.T)


class Bert:
    """Devlin et al. (2019), with the mean over tokens that sentence-transformers takes."""

    def __init__(self, library: Library, weights: Named, config: Named) -> None:
        self.library, self.heads, self.eps = library, config["num_attention_heads"], config["layer_norm_eps"]
        self.layers, scale = [], (config["hidden_size"] // self.heads) ** -0.5
        for layer in _layers(weights, "encoder.layer", config["num_hidden_layers"]):
            for kind in ("weight", "bias"):
                q, k, v = (layer[f"attention.self.{part}.{kind}"] for part in ("query", "key", "value"))
                layer[f"heads.{kind}"] = np.concatenate([q * scale, k, v])
            parts = ("heads", "attention.output.dense", "attention.output.LayerNorm")
            parts += ("intermediate.dense", "output.dense", "output.LayerNorm")
            self.layers.append([_pair(library, layer, part) for part in parts])
        words, places, kinds = (
            weights[f"embeddings.{n}_embeddings.weight"] for n in ("word", "position", "token_type")
        )
        self.words, self.places = _native(library, words, places + kinds[0])
        self.first_norm = _pair(library, weights, "embeddings.LayerNorm")

    def embeddings(self, passages: list[list[int]]) -> Any:
        library, lengths = self.library, np.array([len(passage) for passage in passages])
        is_token = np.arange(lengths.max()) < lengths[:, None]
        tokens, padding = np.zeros(is_token.shape, np.int64), np.where(is_token, 0, np.float32(-np.inf))
        tokens[is_token] = np.concatenate(passages)
        tokens, padding, shares = _native(
            library, tokens, padding[:, None, None, None], np.float32(is_token / lengths[:, None])
        )
        x = self.words[tokens]
        x += self.places[: tokens.shape[1]]
        x = library.layer_norm(x.reshape(is_token.size, -1), *self.first_norm, self.eps)
        for projection, merge, norm, up, down, second_norm in self.layers:
            heads = library.linear(x, *projection).reshape(*is_token.shape, 3, self.heads, -1).swapaxes(1, 3)
            attended = library.attend(heads[:, :, 0], heads[:, :, 1], heads[:, :, 2], padding)
            x = library.layer_norm(library.add_linear(x, attended, *merge), *norm, self.eps)
            x = library.layer_norm(
                library.add_linear(x, library.linear_gelu(x, *up, "none"), *down), *second_norm, self.eps
            )
        return np.asarray(library.matmul(shares[:, None], x.reshape(*is_token.shape, -1))[:, 0])
