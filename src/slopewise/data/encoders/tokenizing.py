"""Texts to token numbers, by the tokenizers library, whose interface differs before and after its version 1."""

from __future__ import annotations

from collections.abc import Callable

Tokenize = Callable[[list[str]], list[list[int]]]


def read_tokenizer(description: bytes, name: str, known_tokens: int, length: int) -> Tokenize:
    """It pads nothing, and cuts a text to `length` tokens, those that mark its ends included."""
    try:
        import tokenizers
    except ImportError as error:
        raise ImportError(f"{name} needs the hub extra: pip install 'slopewise[hub]'") from error
    try:
        described = tokenizers.Tokenizer.from_str(description.decode())
        if tokenizers.__version__.startswith("0."):
            described.no_padding()
            described.enable_truncation(length)
            tokenizer = described
            encode = described.encode_batch_fast
        else:
            described.padding = None
            described.truncation = tokenizers.Truncation(length)
            tokenizer = described.compile()
            encode = tokenizer.encode_batch
    except Exception as error:  # it raises no narrower kind
        raise ValueError(f"The tokenizer.json of {name} cannot be read ({error}).") from error
    if tokenizer.get_vocab_size() > known_tokens:
        raise ValueError(f"The tokenizer.json of {name} has more tokens than its weights do.")
    return lambda texts: [each.ids for each in encode(texts)]
