"""Tiny models of each family, with random weights, saved as Hugging Face saves them."""

import json
import string
import zlib
from pathlib import Path

import numpy as np
import safetensors.numpy
import tokenizers
from PIL import Image

WIDTH, INNER, LAYERS, STEPS, VOCABULARY = 16, 24, 2, 40, 300
TEXTS = [
    "The cat sat on the mat.",
    "Crème brûlée, s'il vous plaît: 東京!",
    "",
    "a dog " * 100,
]
PAIRS = [("the cat", "A dog sat."), ("", "the"), ("a dog " * 9, "the cat " * 30)]
SENTENCES = ["Ada met the Dogs in Zürich .", "cat"]
WORDS = ["the", "cat", "dog", "sat", "on", "mat", "met", "in"]
LABELS = {"0": "spam", "1": "ham", "2": "eggs"}
TAGS = {"0": "O", "1": "I-PER", "2": "B-PER"}
SIZES = {
    "hidden_size": WIDTH,
    "intermediate_size": INNER,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 4,
}


def linear(name, inputs=WIDTH, outputs=WIDTH, bias=True):
    return {f"{name}.weight": (outputs, inputs)} | ({f"{name}.bias": (outputs,)} if bias else {})


def norm(name):
    return {f"{name}.weight": (WIDTH,), f"{name}.bias": (WIDTH,)}


def within(prefix, *parts):
    return {prefix + name: shape for part in parts for name, shape in part.items()}


def repeated(prefix, *parts):
    return within("", *(within(f"{prefix}.{n}.", *parts) for n in range(LAYERS)))


def bert_embeddings(positions):
    tables = {
        "word_embeddings.weight": (VOCABULARY, WIDTH),
        "position_embeddings.weight": (positions, WIDTH),
    }
    return within("embeddings.", tables, norm("LayerNorm"))


def bert(model_type="bert"):
    segments, positions = (2, STEPS) if model_type == "bert" else (1, STEPS + 2)
    config = SIZES | {
        "model_type": model_type,
        "vocab_size": VOCABULARY,
        "max_position_embeddings": positions,
        "type_vocab_size": segments,
    }
    shapes = bert_embeddings(positions) | repeated(
        "encoder.layer",
        *(linear(f"attention.self.{name}") for name in ("query", "key", "value")),
        linear("attention.output.dense"),
        norm("attention.output.LayerNorm"),
        linear("intermediate.dense", outputs=INNER),
        linear("output.dense", INNER),
        norm("output.LayerNorm"),
    )
    return config, shapes | {"embeddings.token_type_embeddings.weight": (segments, WIDTH)}


def distilbert():
    config = {"model_type": "distilbert", "dim": WIDTH, "hidden_dim": INNER, "n_layers": LAYERS}
    config |= {"n_heads": 2, "vocab_size": VOCABULARY, "max_position_embeddings": STEPS}
    return config, bert_embeddings(STEPS) | repeated(
        "transformer.layer",
        *(linear(f"attention.{name}_lin") for name in ("q", "k", "v", "out")),
        norm("sa_layer_norm"),
        linear("ffn.lin1", outputs=INNER),
        linear("ffn.lin2", INNER),
        norm("output_layer_norm"),
    )


def gpt2():
    def conv(name, inputs, outputs):
        return {f"{name}.weight": (inputs, outputs), f"{name}.bias": (outputs,)}

    config = {"model_type": "gpt2", "n_embd": WIDTH, "n_layer": LAYERS, "n_head": 2}
    config |= {"n_positions": STEPS, "vocab_size": VOCABULARY, "bos_token_id": 5, "eos_token_id": 5}
    tables = {"wte.weight": (VOCABULARY, WIDTH), "wpe.weight": (STEPS, WIDTH)}
    layers = repeated(
        "h",
        norm("ln_1"),
        conv("attn.c_attn", WIDTH, 3 * WIDTH),
        conv("attn.c_proj", WIDTH, WIDTH),
        norm("ln_2"),
        conv("mlp.c_fc", WIDTH, 4 * WIDTH),
        conv("mlp.c_proj", 4 * WIDTH, WIDTH),
    )
    return config, tables | layers | norm("ln_f")


def llama():
    config = SIZES | {"model_type": "llama", "num_key_value_heads": 2, "head_dim": 6}
    config |= {"vocab_size": VOCABULARY, "max_position_embeddings": STEPS, "rope_theta": 50.0}
    config |= {"bos_token_id": 0, "eos_token_id": 2}
    layers = repeated(
        "layers",
        {"input_layernorm.weight": (WIDTH,), "post_attention_layernorm.weight": (WIDTH,)},
        linear("self_attn.q_proj", outputs=24, bias=False),
        *(linear(f"self_attn.{name}_proj", outputs=12, bias=False) for name in "kv"),
        linear("self_attn.o_proj", 24, bias=False),
        *(linear(f"mlp.{name}_proj", outputs=INNER, bias=False) for name in ("gate", "up")),
        linear("mlp.down_proj", INNER, bias=False),
    )
    return config, layers | {"embed_tokens.weight": (VOCABULARY, WIDTH), "norm.weight": (WIDTH,)}


def vision(model_type, grid, *parts):
    config = SIZES | {"model_type": model_type, "patch_size": 4, "image_size": 4 * grid}
    start = {
        "cls_token": (1, 1, WIDTH),
        "position_embeddings": (1, 1 + grid**2, WIDTH),
        "patch_embeddings.projection.weight": (WIDTH, 3, 4, 4),
        "patch_embeddings.projection.bias": (WIDTH,),
    }
    attention = (linear(f"attention.attention.{name}") for name in ("query", "key", "value"))
    layers = repeated("encoder.layer", *attention, linear("attention.output.dense"), *parts)
    return config, within("embeddings.", start) | layers | norm("layernorm")


def vit():
    norms = norm("layernorm_before"), norm("layernorm_after")
    return vision(
        "vit", 3, *norms, linear("intermediate.dense", outputs=INNER), linear("output.dense", INNER)
    )


def dinov2(is_gated=False):
    scales = {f"layer_scale{n}.lambda1": (WIDTH,) for n in (1, 2)}
    plain = linear("mlp.fc1", outputs=64), linear("mlp.fc2", 64)
    gated = linear("mlp.weights_in", outputs=96), linear("mlp.weights_out", 48)
    config, shapes = vision(
        "dinov2", 5, norm("norm1"), norm("norm2"), scales, *(gated if is_gated else plain)
    )
    return config | {"use_swiglu_ffn": is_gated}, shapes | {"embeddings.mask_token": (1, WIDTH)}


def write_json(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content))


def word_pieces(folder, lowercase=True):
    characters = string.ascii_letters + ".,!:'ü"
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *characters]
    tokens += [f"##{each}" for each in characters]
    (folder / "vocab.txt").write_text("\n".join(tokens) + "\n", "utf-8")
    settings = {"do_lower_case": lowercase, "model_max_length": STEPS}
    write_json(folder / "tokenizer_config.json", settings)


def byte_pairs(folder):
    merges = ["t h", "th e", "a t", "Ġ the", "Ġ c", "Ġc at"]
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "<|endoftext|>"]
    tokens += sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    tokens += [merge.replace(" ", "") for merge in merges]
    write_json(folder / "vocab.json", {token: n for n, token in enumerate(tokens)})
    (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *merges, ""]), "utf-8")
    write_json(folder / "tokenizer_config.json", {"model_max_length": STEPS})


def unigrams(folder):
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁", *string.ascii_letters, *".,!èü"]
    pieces += [f"▁{word}" for word in WORDS]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram([(p, -1.0) for p in pieces], 3))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    tokenizer.decoder = tokenizers.decoders.Metaspace()
    tokenizer.post_processor = tokenizers.processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    tokenizer.enable_truncation(7)  # as saved ones often have, and transformers ignores
    tokenizer.enable_padding(length=7)
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "model_max_length": STEPS}
    write_json(folder / "tokenizer_config.json", settings | {"pad_token": "<pad>"})


def squeezed(folder):
    settings = {
        "image_processor_type": "ViTImageProcessor",
        "size": 12,
        "image_std": [0.2, 0.3, 0.4],
    }
    write_json(folder / "preprocessor_config.json", settings)


def cropped(folder):
    settings = {"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 15}}
    settings |= {"crop_size": {"height": 12, "width": 12}}
    write_json(folder / "preprocessor_config.json", settings)


def sentence_modules(folder):
    word_pieces(folder)
    kinds = "Transformer", "Pooling", "Dense", "Normalize"
    modules = [
        {"idx": n, "name": str(n), "path": f"{n}_{kind}" if n else ""}
        | {"type": f"sentence_transformers.models.{kind}"}
        for n, kind in enumerate(kinds)
    ]
    write_json(folder / "modules.json", modules)
    write_json(folder / "sentence_bert_config.json", {"max_seq_length": 20, "do_lower_case": False})
    pooling = {f"pooling_mode_{mode}": True for mode in ("cls_token", "mean_tokens", "max_tokens")}
    write_json(folder / "1_Pooling/config.json", pooling | {"word_embedding_dimension": WIDTH})
    dense = {"in_features": 3 * WIDTH, "out_features": 5, "bias": True}
    dense["activation_function"] = "torch.nn.modules.activation.Tanh"
    write_json(folder / "2_Dense/config.json", dense)
    save(folder / "2_Dense/model.safetensors", linear("linear", 3 * WIDTH, 5))


def classifier(name="classifier", inputs=WIDTH, bias=True):
    return linear(name, inputs, 3, bias)


# Each model's class, its body, the prefix of that, its head, and what writes its other files.
MODELS = {
    "sentences": ("BertModel", bert(), "", linear("pooler.dense"), sentence_modules),
    "bert": (
        "BertForSequenceClassification",
        bert(),
        "bert.",
        linear("bert.pooler.dense") | classifier(),
        word_pieces,
    ),
    "tagger": (
        "BertForTokenClassification",
        bert(),
        "bert.",
        classifier(),
        lambda folder: word_pieces(folder, lowercase=False),
    ),
    "distilbert": (
        "DistilBertForSequenceClassification",
        distilbert(),
        "distilbert.",
        linear("pre_classifier") | classifier(),
        word_pieces,
    ),
    "roberta": (
        "RobertaForSequenceClassification",
        bert("roberta"),
        "roberta.",
        linear("classifier.dense") | classifier("classifier.out_proj"),
        byte_pairs,
    ),
    "xlm-roberta": ("XLMRobertaModel", bert("xlm-roberta"), "", linear("pooler.dense"), unigrams),
    "gpt2": ("GPT2LMHeadModel", gpt2(), "transformer.", {}, byte_pairs),
    "llama": (
        "LlamaForCausalLM",
        llama(),
        "model.",
        linear("lm_head", outputs=VOCABULARY, bias=False),
        unigrams,
    ),
    "llama-classes": (
        "LlamaForSequenceClassification",
        llama(),
        "model.",
        classifier("score", bias=False),
        unigrams,
    ),
    "vit": ("ViTForImageClassification", vit(), "vit.", classifier(), squeezed),
    "dinov2": ("Dinov2Model", dinov2(), "", {}, cropped),
    "dinov2-classes": (
        "Dinov2ForImageClassification",
        dinov2(is_gated=True),
        "dinov2.",
        classifier(inputs=2 * WIDTH),
        cropped,
    ),
}


def save(path, shapes):
    def drawn(name, shape):
        # NumPy promises that RandomState's numbers never change, and outputs are recorded for them.
        values = np.random.RandomState(zlib.crc32(name.encode())).normal(0, 0.3, shape)
        is_scale = len(shape) == 1 and not name.endswith("bias")
        return (values + is_scale).astype(np.float32)

    arrays = {name: drawn(name, shape) for name, shape in shapes.items()}
    safetensors.numpy.save_file(arrays, path, {"format": "pt"})


def make(name, folder=None, **changes):
    """Writes one of MODELS, with these changes to its config, and returns its folder."""
    architecture, (config, body), prefix, head, write_others = MODELS[name]
    folder = Path(folder or f"tiny-{name}")
    folder.mkdir(parents=True)
    config = config | {"architectures": [architecture]}
    if "Classification" in architecture:
        config["id2label"] = TAGS if name == "tagger" else LABELS
    write_json(folder / "config.json", config | changes)
    save(folder / "model.safetensors", within(prefix, body) | head)
    write_others(folder)
    return folder


def inputs_of(name):
    """Some raw inputs for one of MODELS, by column. Images are written to the current folder."""
    if name.startswith(("vit", "dinov2")):
        rng = np.random.RandomState(0)
        # Pillow 13 rounds otherwise than 12 where it squeezes a tall image into a square.
        first = (20, 31) if name.startswith("vit") else (31, 20)
        for number, size in enumerate([first, (15, 22), (9, 9)]):
            Image.fromarray(rng.randint(0, 256, (*size, 3)).astype(np.uint8)).save(f"{number}.png")
        return {"image": [f"{number}.png" for number in range(3)]}
    if name in ("bert", "roberta"):
        return dict(zip(("text", "text_pair"), map(list, zip(*PAIRS, strict=True)), strict=True))
    return {"1": SENTENCES} if name == "tagger" else {"text": TEXTS}
