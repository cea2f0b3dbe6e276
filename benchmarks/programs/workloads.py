"""What each program is run on, and one side's turn at it. The models come from the Hugging Face hub, 900 MB in all."""

import json
import pkgutil
import sys
import time
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (SmolLM2's weights are bfloat16)
import numpy as np

import fastact
from benchmarks.contestant import serve
from benchmarks.programs import language, learning
from benchmarks.programs.with_numpy import Library

type Program = Callable[[], list[float]]
STORY = (
    "The lighthouse keeper climbed the stairs each evening, trimmed the wick, and wrote down the weather. "
    "Ships passed far out, and none of their crews knew his name. "
) * 20
PROMPT, DECODED, PASSAGES = 512, 32, 32
GPT2 = language.Gpt2, "openai-community/gpt2"
SMOLLM2 = language.Llama, "HuggingFaceTB/SmolLM2-135M-Instruct"


def download(model: str) -> tuple[language.Named, language.Named, list[int]]:
    """Its weights, its settings, and the story in its tokens."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    weights, config, tokenizer = (
        hf_hub_download(model, f) for f in ("model.safetensors", "config.json", "tokenizer.json")
    )
    settings = json.loads(Path(tokenizer).read_text("utf-8")) | {"truncation": None, "padding": None}
    tokenizer = Tokenizer.from_str(json.dumps(settings)).compile()
    weights = {name: array.astype(np.float32, copy=False) for name, array in load_file(weights).items()}
    return weights, json.loads(Path(config).read_text("utf-8")), tokenizer.encode(STORY).ids[:PROMPT]


@lru_cache(maxsize=1)
def _decoder(kind: Any, model: str, library: Library) -> tuple[language.Decoder, list[int]]:
    weights, config, tokens = download(model)
    return kind(library, weights, config, PROMPT + DECODED), tokens


def _prompt(kind: Any, model: str, library: Library) -> Program:
    decoder, tokens = _decoder(kind, model, library)
    return partial(decoder.continuation, tokens, 0, 1)


def _decoding(kind: Any, model: str, library: Library) -> Program:
    decoder, tokens = _decoder(kind, model, library)
    return partial(decoder.continuation, decoder.continuation(tokens, 0, 1)[:1], PROMPT, DECODED)


def _encoding(library: Library) -> Program:
    weights, config, tokens = download("sentence-transformers/all-MiniLM-L6-v2")
    encoder, lengths = language.Bert(library, weights, config), np.linspace(16, 128, PASSAGES, dtype=int)
    passages = [tokens[start : start + length] for start, length in enumerate(lengths)]
    return lambda: encoder.embeddings(passages)[:, :8].ravel().tolist()


PROGRAMS: dict[str, Callable[[Library], Program]] = {
    "GPT-2, prompt": partial(_prompt, *GPT2),
    "GPT-2, decoding": partial(_decoding, *GPT2),
    "MiniLM, encoding": _encoding,
    "SmolLM2, prompt": partial(_prompt, *SMOLLM2),
    "SmolLM2, decoding": partial(_decoding, *SMOLLM2),
    "MLP, training": lambda library: partial(learning.train, *learning.mlp(library)),
    "LSTM, training": lambda library: partial(learning.train, *learning.lstm(library, STORY)),
}


@lru_cache(maxsize=1)
def _warm(name: str, library: Library) -> Program:
    program = PROGRAMS[name](library)
    program()
    return program


def turn(library: Library, name: str, has_one_thread: bool = False) -> tuple[float, float, list[float]]:
    """Seconds in all, seconds between the matmuls, and the program's output."""
    program = _warm(name, library)
    fastact.set_num_threads(1 if has_one_thread else None)
    library.matmul_seconds, start = 0.0, time.perf_counter()
    output = program()
    seconds = time.perf_counter() - start
    return seconds, seconds - library.matmul_seconds, output


if __name__ == "__main__":
    chosen = pkgutil.resolve_name(f"benchmarks.programs.{sys.argv[1]}")()
    serve(chosen.version, partial(turn, chosen))
