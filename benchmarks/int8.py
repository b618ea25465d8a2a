"""Measures int8 models: MiniLM beside onnxruntime, and SmolLM2 beside transformers and llama.cpp.

`llama-bench` must be on the PATH; conda-forge has it in the package llama.cpp.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import generation
import minilm
import numpy as np
import page
from measuring import HERE, peak_megabytes, ratio, run
from speed import in_turn

SMOL = generation.MODELS[1]
ONNX_MINILM = "Xenova/all-MiniLM-L6-v2"
THREADS = len(os.sched_getaffinity(0))
BOOK = HERE.parent / "configs/opticks/opticks.txt"
SCORED = slice(100_000, 130_000)  # characters of the book


def oarlock(*arguments: object) -> str:
    command = [sys.executable, "-m", "oarlock", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def embedder(model: str) -> Callable[[list[str]], Any]:
    if not model.endswith(".onnx"):
        from oarlock import Predictor

        return Predictor(model).embed
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(model, options)
    tokenizer = Tokenizer.from_file(hf_hub_download(minilm.MODEL, "tokenizer.json"))
    tokenizer.no_padding()

    def embed(rows: list[str]) -> Any:
        encoded = [each.ids for each in tokenizer.encode_batch(rows)]
        order = np.argsort([len(each) for each in encoded])  # so that it pads little
        found = np.empty((len(rows), 384), np.float32)
        for batch in np.split(order, range(minilm.BATCH, len(rows), minilm.BATCH)):
            longest = len(encoded[batch[-1]])
            ids = np.array([encoded[i] + [0] * (longest - len(encoded[i])) for i in batch])
            mask = (ids > 0).astype(np.int64)
            feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
            found[batch] = (session.run(None, feed)[0] * mask[..., None].astype("f4")).sum(1)
        return found / np.linalg.norm(found, axis=1, keepdims=True)

    return embed


def measure_embedding(model: str, output: str) -> dict[str, float]:
    embed = embedder(model)
    rows = minilm.texts(minilm.COUNTS["embed"])
    embed(rows[: 3 * minilm.BATCH])
    started = time.perf_counter()
    vectors = embed(rows)
    rate = len(rows) / (time.perf_counter() - started)
    np.save(output, vectors)
    return {"rate": rate}


def embedding_rows(folder: Path, rounds: int) -> Iterator[list[str]]:
    from huggingface_hub import hf_hub_download
    from onnxruntime.quantization import quantize_dynamic

    models = {
        "Oarlock, float32": folder / "minilm" / "model.safetensors",
        "Oarlock, int8": folder / "minilm.safetensors",
        "onnxruntime, dynamic int8": folder / "minilm.onnx",
    }
    floats, small, onnx = models.values()
    oarlock("import", f"hf:{minilm.MODEL}", "-o", floats.parent)
    oarlock("export", floats, "-o", small, "--quantize", "int8")
    quantize_dynamic(hf_hub_download(ONNX_MINILM, "onnx/model.onnx"), onnx)
    outputs = [folder / f"{number}.npy" for number in range(len(models))]
    programs = (
        lambda pair=pair: run("int8.py", "--embed", *pair)
        for pair in zip(models.values(), outputs, strict=True)
    )
    rates = [each["rate"] for each in in_turn(rounds, *programs)]
    yield ["MiniLM", "MB", "Texts a second", "Times float32", "Mean cosine with float32"]
    for (title, file), own, output in zip(models.items(), rates, outputs, strict=True):
        cosine = (np.load(output) * np.load(outputs[0])).sum(1).mean()
        size = f"{file.stat().st_size / 1e6:.1f}"
        yield [
            title,
            size,
            f"{statistics.median(own):.0f}",
            f"{ratio(own, rates[0])}",
            f"{cosine:.4f}",
        ]


def write_gguf(path: Path) -> None:
    """SmolLM2's weights in Q8_0. It is only timed, so it has no tokenizer and keeps their order."""
    import gguf
    import ml_dtypes  # noqa: F401 - lets NumPy hold bfloat16
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    config = json.loads(Path(hf_hub_download(SMOL, "config.json")).read_text())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, array in load_file(hf_hub_download(SMOL, "model.safetensors")).items():
        kind = gguf.GGMLQuantizationType["Q8_0" if array.ndim == 2 else "F32"]
        values = gguf.quantize(array.astype(np.float32), kind)
        writer.add_tensor(names.get_name(name, (".weight",)), values, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def llama_cpp(path: Path) -> dict[str, float]:
    options = "-m", path, "-p", 0, "-n", generation.TOKENS, "-t", THREADS, "-r", 2, "-o", "json"
    done = subprocess.run(["llama-bench", *map(str, options)], check=True, capture_output=True)
    return {"rate": json.loads(done.stdout)[0]["avg_ts"]}


def generation_rows(folder: Path, rounds: int) -> Iterator[list[str]]:
    small = folder / "smol.safetensors"
    oarlock("export", f"hf:{SMOL}", "-o", small, "--quantize", "int8")
    write_gguf(folder / "smol.gguf")
    (folder / "book.txt").write_text(BOOK.read_text("utf-8")[SCORED], "utf-8")
    programs = {
        "transformers, float32": lambda: run("int8.py", "--generate", "theirs", SMOL),
        "Oarlock, float32": lambda: run("int8.py", "--generate", "ours", SMOL),
        "Oarlock, int8": lambda: run("int8.py", "--generate", "ours", small),
        "llama.cpp, Q8_0": lambda: llama_cpp(folder / "smol.gguf"),
    }
    figures = in_turn(rounds, *programs.values())
    yield ["SmolLM2-135M", "Tokens a second", "Times transformers", "Peak MB", "Perplexity"]
    for title, own, model in zip(programs, figures, ("", f"hf:{SMOL}", small, ""), strict=True):
        scores = model and json.loads(oarlock("test", model, folder / "book.txt", "--json"))
        yield [
            title,
            f"{statistics.median(own['rate']):.0f}",
            f"{ratio(own['rate'], figures[0]['rate'])}",
            f"{max(own['peak']):,.0f}" if "peak" in own else "",
            f"{math.exp(scores['cost']):.2f}" if scores else "",
        ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    parser.add_argument("--embed", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--generate", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.embed:
        print(json.dumps(measure_embedding(*options.embed)))
    elif options.generate:
        side, model = options.generate
        generate = (generation.ours if side == "ours" else generation.theirs)(model)
        print(json.dumps({"rate": generation.measure(generate)["rate"], "peak": peak_megabytes()}))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            tables = (embedding_rows, generation_rows)
            found = [page.printed_table(rows(Path(scratch), options.rounds)) for rows in tables]
        if options.write:
            page.write({"int8": "\n".join(found)})
