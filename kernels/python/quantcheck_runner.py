"""Loads and runs whole models. quantcheck starts it as: quantcheck_runner.py PLUGIN KERNEL.

model_check/runtime_process.h describes the requests and the replies.
"""

import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

sys.dont_write_bytecode = True
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

WORDS_OF_REQUEST = 4


def read_words(stream: BinaryIO) -> Iterator[str]:
    word = b""
    while byte := stream.read(1):
        if byte == b"\0":
            yield os.fsdecode(word)
        word = b"" if byte == b"\0" else word + byte


def loader_for(plugin: str, kernel: str) -> Callable[[str, bool, str], Any]:
    """The loader returns a function from the list of inputs to the list of outputs."""
    if plugin == "onnxruntime":
        import quantcheck_onnxruntime

        return quantcheck_onnxruntime.model_loader()
    import quantcheck_tflite.whole_model

    return quantcheck_tflite.whole_model.model_loader(plugin, kernel)


def serve(plugin: str, kernel: str, requests: BinaryIO) -> Iterator[str]:
    """Yields each reply. Only an exception of the runtime's own calls counts as its error."""
    import numpy as np

    load = loader_for(plugin, kernel)
    yield ""
    run: Any = None
    for verb, first, second, third in zip(*[read_words(requests)] * WORDS_OF_REQUEST, strict=False):
        count = len(os.listdir(first)) if verb == "run" else 0
        inputs = [np.load(os.path.join(first, f"{i}.npy")) for i in range(count)]
        try:
            if verb == "load":
                run = None  # This frees the last model before the next one loads.
                run = load(first, second == "as-saved", third)
            outputs = run(inputs) if verb == "run" else []
        except (ImportError, MemoryError):
            raise
        except Exception as error:
            yield str(error).strip().lstrip("!") or type(error).__name__
            continue
        for i, output in enumerate(outputs):
            if isinstance(output, np.ndarray | np.generic) and output.dtype.kind in "fiub":
                np.save(os.path.join(second, f"{i}.npy"), output)
        del inputs, outputs
        yield ""


def main(plugin: str, kernel: str) -> None:
    # Whatever the runtime prints goes to the log, and not among the replies.
    replies = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)

    def reply(text: str) -> None:
        replies.write(text.replace("\0", " ").encode(errors="replace") + b"\0")

    try:
        for text in serve(plugin, kernel, sys.stdin.buffer):
            reply(text)
    except Exception as error:
        reply(f"!{type(error).__name__}: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
