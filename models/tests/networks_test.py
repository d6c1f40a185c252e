"""Makes small networks with the real tools, for networks_test.cpp: networks_test.py TOOLS PROGRAM.

Each is imported by PROGRAM and run by its runtime. Each layer's case is written to recorded/, with
the runtime's own input and output of that layer. A layer that is missing, or that has another shape
than the runtime's tensor, raises an error. With the TOOLS "files", the TFLite models to run follow.
"""

import json
import os
import re
import subprocess
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", TF_CPP_MIN_LOG_LEVEL="3")

import numpy as np  # noqa: E402 (the settings above are read as NumPy loads)

SEED = int(os.environ.get("QUANTCHECK_SEED", "1"))
RANDOM = np.random.default_rng(SEED)
Shape = tuple[int, ...]


def size(low: int, high: int) -> int:
    return int(RANDOM.integers(low, high + 1))


def sample(shape: Shape) -> Any:
    return RANDOM.standard_normal(shape).astype(np.float32)


def imports(path: Path, name: str, shape: Shape, is_open: bool) -> Iterator[tuple[Any, Shape]]:
    """An open model is imported at a given shape, and again at one that quantcheck chooses."""
    given = ["--shape", f"{name}={'x'.join(map(str, shape))}"]
    for number, options in enumerate([given, []] if is_open else [[]]):
        out = f"{path.stem}-{number}"
        for command in (["audit"], ["import", "--out", out, "--json", f"{out}.report"]):
            done = subprocess.run(
                [sys.argv[2], *command, path, *options], capture_output=True, text=True
            )
            assert done.returncode == 0, f"{path}: {done.stdout}{done.stderr}"
        report = json.loads(Path(f"{out}.report").read_text())
        chosen = re.search(r"=([\dx]+) is used", report["sizes"] or "")
        assert bool(chosen) == (is_open and not options), (path, report["sizes"])
        yield report, tuple(map(int, chosen[1].split("x"))) if chosen else shape


def record(layer: Any, inputs: list[Any], output: Any) -> None:
    path = Path(layer["file"])
    case = json.loads(path.read_text())
    assert "cannot be worked out" not in case["note"], case["note"]
    for tensor, values in zip(case.get("inputs") or [case["input"]], inputs, strict=True):
        # TFLite's FULLY_CONNECTED joins its input's leading axes.
        if layer["type"] == "FULLY_CONNECTED" and output.ndim == 2:
            values = values.reshape(len(output), -1)
        values = np.atleast_1d(values)
        assert tensor["shape"] == list(values.shape), (path, tensor["shape"], values.shape)
        kind = values.dtype.kind.replace("i", "s")
        assert tensor["dtype"] == f"{kind}{8 * values.itemsize}", path
        tensor["data"] = values.ravel().tolist()
    case["output"].update(shape=output.shape or [1], data=output.ravel().tolist())
    Path("recorded", f"{path.parent}-{path.name}").write_text(json.dumps(case))


def torch_networks() -> Iterator[tuple[str, Any, Shape, Shape, list[int]]]:
    """Each network comes with its exported shape, another shape, and the axes that may be open."""
    import torch
    from torch import nn
    from torch.nn import functional as f

    c = 4 * size(1, 2)

    class Image(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.stem = nn.Conv2d(3, c, 3, stride=2, padding=1)
            self.depthwise = nn.Conv2d(c, c, 3, padding=2, dilation=2, groups=c)
            self.side = nn.Conv2d(c, c, (1, 3), padding=(0, 1), bias=False)
            self.up = nn.ConvTranspose2d(2 * c, 2 * c, 3, stride=2, padding=1, output_padding=1)
            self.half_of = nn.Conv2d(c, 8, 2, groups=2)
            self.last = nn.Conv2d(2, 5, 3, stride=size(1, 3), padding=1)
            self.head = nn.Linear(5, size(2, 9))

        def forward(self, x: Any) -> Any:
            x = f.relu(self.stem(x))
            x = torch.cat([f.relu6(self.depthwise(x)) + x, self.side(x)], 1)
            x = self.up(f.max_pool2d(x, 2, ceil_mode=True))
            x = f.pad(f.interpolate(x, scale_factor=0.7), (1, 0, 2, 1))
            x = f.pixel_shuffle(self.half_of(x.chunk(2, 1)[1][:, :, 1:]), 2)
            x = f.adaptive_avg_pool2d(self.last(f.avg_pool2d(x, 2)), 1)
            return self.head(x.view(x.size(0), -1))

    class Sequence(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.conv = nn.Conv1d(4, c, size(2, 5), stride=size(1, 2))
            self.norm = nn.LayerNorm(c)
            self.mix = nn.Linear(c, 2 * c)
            self.heads = nn.Linear(c // 2, 3, bias=False)
            self.head = nn.Linear(3, 4)

        def forward(self, x: Any) -> Any:
            x = self.norm(self.conv(x).transpose(1, 2))
            a, b = self.mix(f.gelu(x)).split(c, -1)
            x = (a * torch.sigmoid(b)).reshape(x.size(0), x.size(1), 2, -1).permute(0, 2, 1, 3)
            return self.head(self.heads(x).softmax(-1).flatten(1, 2).mean(1))

    # Only one size of image fits this network's head.
    side = size(9, 14)
    flat = nn.Sequential(
        nn.Conv2d(1, 2, 3), nn.ReLU(), nn.Flatten(), nn.Linear(2 * (side - 2) ** 2, 3)
    )
    yield "image", Image(), (1, 3, 20, 20), (2, 3, size(17, 30), size(17, 30)), [0, 2, 3]
    yield "sequence", Sequence(), (2, 4, 12), (3, 4, size(7, 20)), [0, 2]
    yield "flat", flat, (1, 1, side, side), (2, 1, side, side), [0, 2, 3]


def torch_quantized() -> Any:
    import torch
    from torch import nn
    from torch.ao import quantization

    class Eager(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.enter, self.leave = quantization.QuantStub(), quantization.DeQuantStub()
            self.conv, self.relu = nn.Conv2d(3, 4, 3, stride=size(1, 2)), nn.ReLU()
            self.depthwise = nn.Conv2d(4, 4, 3, padding=1, groups=4)
            self.join = torch.ao.nn.quantized.FloatFunctional()
            self.head = nn.Linear(8, size(2, 9))

        def forward(self, x: Any) -> Any:
            x = self.relu(self.conv(self.enter(x)))
            x = self.join.cat([x, self.depthwise(x)], 1)
            return self.leave(self.head(nn.functional.adaptive_avg_pool2d(x, 1).flatten(1)))

    network = quantization.fuse_modules(Eager().eval(), ["conv", "relu"])
    network.qconfig = quantization.get_default_qconfig("x86")
    network = quantization.prepare(network)
    network(torch.from_numpy(sample((4, 3, 12, 12))))
    return quantization.convert(network)


def compare_onnx(path: Path, shape: Shape, is_open: bool) -> None:
    import onnx
    import onnxruntime as ort

    model = onnx.load(path)
    nodes = {node.name or node.output[0]: node for node in model.graph.node}
    names = [name for node in model.graph.node for name in node.output if name]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(model.SerializeToString(), options)
    for report, used in imports(path, "x", shape, is_open):
        tensors = {"x": sample(used)}
        tensors.update(zip(names, session.run(names, tensors), strict=True))
        tensors.update((t.name, onnx.numpy_helper.to_array(t)) for t in model.graph.initializer)
        for layer in report["layers"]:
            record(layer, [tensors[n] for n in layer["inputs"]], tensors[layer["output"]])
        imported = {layer["name"] for layer in report["layers"]}
        skipped = {layer["name"]: layer["reason"] for layer in report["skipped"]}
        for name, node in nodes.items():
            is_layer = re.search("Conv|Gemm|MatMul|Concat", node.op_type)
            if is_layer and tensors[node.output[0]].dtype != np.int64 and name not in imported:
                reasons = "tensor is float32, from no" + "|int16" * (node.op_type == "Concat")
                assert re.search(reasons, skipped[name]), (path, name, skipped[name])


def blockwise_network(path: Path, depth: int) -> None:
    """Has a layer for each form that ONNX Runtime's 4-bit quantizer writes, packed by its code."""
    import onnx
    from onnx import TensorProto, helper, numpy_helper
    from onnxruntime.capi import _pybind_state as native

    nodes, constants = [], []
    block, columns = 16, 2 * size(1, 4)
    blocks = -(-depth // block)

    def constant(values: Any) -> str:
        constants.append(numpy_helper.from_array(values, f"c{len(constants)}"))
        return str(constants[-1].name)

    def node(kind: str, inputs: list[str], **attributes: Any) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"n{len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    def nibbles(packed: Any, is_signed: bool, shape: Shape) -> str:
        kind, name = TensorProto.INT4 if is_signed else TensorProto.UINT4, f"c{len(constants)}"
        constants.append(helper.make_tensor(name, kind, shape, packed.tobytes(), raw=True))
        return name

    for is_symmetric in (False, True):
        weights = sample((depth, columns))
        weights[:block, 0] = 0  # This block's scale is 0.
        sizes = (block, columns, depth, is_symmetric)
        packed = np.zeros((columns, blocks, block // 2), np.uint8)
        scales = np.zeros((columns, blocks), np.float32)
        zeros = np.zeros((columns, (blocks + 1) // 2), np.uint8)
        native.quantize_matmul_4bits(packed, weights, scales, zeros, *sizes)
        operands = [constant(part) for part in [packed, scales, zeros][: 3 - is_symmetric]]
        shape = {"K": depth, "N": columns, "block_size": block, "domain": "com.microsoft"}
        for level in (0, 4):
            product = node("MatMulNBits", ["x", *operands], accuracy_level=level, **shape)
        node("Add", [product, constant(sample((columns,)))])

        packed = np.zeros(depth * columns // 2, np.uint8)
        scales = np.zeros((blocks, columns), np.float32)
        zeros = np.zeros(blocks * columns // 2, np.uint8)
        native.quantize_qdq_matmul_4bits(packed, weights, scales, zeros, *sizes)
        operands = [nibbles(packed, is_symmetric, weights.shape), constant(scales)]
        operands += [] if is_symmetric else [nibbles(zeros, False, scales.shape)]
        node("MatMul", ["x", node("DequantizeLinear", operands, axis=0, block_size=block)])
    first = helper.make_tensor_value_info("x", TensorProto.FLOAT, [3, depth])
    last = onnx.ValueInfoProto(name=nodes[-1].output[0])
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "blockwise", [first], [last], constants)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)


def onnx_tools() -> None:
    import onnxruntime as ort
    import torch
    from onnxruntime import quantization as q

    ort.set_default_logger_severity(3)
    torch.manual_seed(SEED)

    class Samples(q.CalibrationDataReader):
        def __init__(self, shape: Shape) -> None:
            self.rest = [{"x": sample(shape)} for _ in range(3)]

        def get_next(self) -> Any:
            return self.rest.pop() if self.rest else None

    def export(network: Any, shape: Shape, axes: list[int], opset: int, path: Path) -> None:
        torch.onnx.export(
            network.eval(),
            (torch.from_numpy(sample(shape)),),
            path,
            input_names=["x"],
            dynamo=False,
            opset_version=opset,
            dynamic_axes={"x": {axis: f"size{axis}" for axis in axes}},
        )

    for name, network, shape, other, axes in torch_networks():
        for is_open in (False, True):
            stem = f"{name}-{'open' if is_open else 'static'}"
            source = Path(f"{stem}.onnx")
            export(network, shape, axes if is_open else [], 20 if is_open else 13, source)
            made = [Path(f"{stem}-{form}.onnx") for form in ("qdq", "qop", "dynamic", "optimized")]
            # The weights have 7 bits, because some processors saturate with 8.
            q.quantize_static(
                source,
                made[0],
                Samples(shape),
                activation_type=q.QuantType.QUInt8,
                per_channel=is_open,
                reduce_range=True,
            )
            q.quantize_static(
                source,
                made[1],
                Samples(shape),
                q.QuantFormat.QOperator,
                activation_type=q.QuantType.QUInt8,
                per_channel=not is_open,
                reduce_range=True,
            )
            q.quantize_dynamic(source, made[2], weight_type=q.QuantType.QUInt8)
            options = ort.SessionOptions()
            options.optimized_model_filepath = str(made[3])
            options.intra_op_num_threads = 1
            ort.InferenceSession(made[0], options)
            if name == "sequence" and not is_open:
                made += [Path(f"{stem}-{form}.onnx") for form in ("fused", "16x4")]
                options.optimized_model_filepath = str(made[4])
                options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
                ort.InferenceSession(made[2], options)
                types = {"activation_type": q.QuantType.QInt16, "weight_type": q.QuantType.QInt4}
                q.quantize_static(source, made[5], Samples(shape), **types)
            for path in made:
                compare_onnx(path, other if is_open else shape, is_open)

    depth = size(33, 47)
    blockwise_network(Path("blockwise.onnx"), depth)
    compare_onnx(Path("blockwise.onnx"), (3, depth), False)

    network = torch_quantized()
    for is_open in (False, True):
        path = Path(f"eager-{'open' if is_open else 'static'}.onnx")
        export(network, (1, 3, 12, 12), [0, 2, 3] if is_open else [], 17, path)
        compare_onnx(path, (2, 3, 9, 14) if is_open else (1, 3, 12, 12), is_open)


def keras_networks(is_open: bool) -> Iterator[tuple[str, Any, Shape]]:
    import keras
    from keras import layers

    def start(shape: Shape) -> Any:
        stated = [*(None for _ in shape[:-1]), shape[-1]] if is_open else shape
        return keras.Input(batch_shape=stated, name="x")

    shape: Shape = (size(1, 2), size(17, 24), size(17, 24), 1)
    first = start(shape)
    biased = {"bias_initializer": "random_normal"}
    x = layers.DepthwiseConv2D(3, depth_multiplier=4, padding="same", **biased)(first)
    x = layers.Conv2D(size(3, 8), 3, strides=2, padding="same", activation="relu6", **biased)(x)
    x = layers.Concatenate()([x, layers.Conv2D(2, 1, activation="relu", **biased)(x)])
    x = layers.ZeroPadding2D(((1, 0), (0, 2)))(layers.MaxPooling2D(padding="same")(x))
    x = layers.Conv2DTranspose(4, size(2, 3), strides=2, padding="same", **biased)(x)
    x = layers.Conv2D(4, 1, strides=3, padding="same")(layers.UpSampling2D()(x))
    x = layers.SeparableConv2D(5, 2, **biased)(
        layers.Cropping2D(1)(x + layers.Activation("sigmoid")(x))
    )
    x = layers.Dense(size(2, 9), **biased)(layers.GlobalAveragePooling2D()(x))
    yield "image", keras.Model(first, x), shape

    shape = (size(1, 3), size(9, 20), 3)
    first = start(shape)
    x = layers.Conv1D(6, size(2, 5), strides=2, activation="relu", **biased)(first)
    x = layers.Dense(4, **biased)(layers.AveragePooling1D(2)(x))
    x = layers.Dense(3, use_bias=False)(layers.GlobalMaxPooling1D()(layers.Reshape((-1, 2))(x)))
    yield "sequence", keras.Model(first, x), shape


def compare_tflite(
    path: Path, shape: Shape, is_open: bool, kernels: str = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
) -> None:
    """An empty shape stands for the model's own."""
    from tensorflow import lite

    interpreter = lite.Interpreter(
        str(path),
        experimental_preserve_all_tensors=True,
        experimental_op_resolver_type=lite.experimental.OpResolverType[kernels],
    )
    first = interpreter.get_input_details()[0]
    is_open = is_open or (not shape and -1 in first["shape_signature"])
    shape = shape or tuple(first["shape"])
    details = interpreter.get_tensor_details()

    def index_of(name: str) -> int:
        if number := re.search(r"#(\d+)$", name):
            return int(number[1])
        return int(next(t["index"] for t in details if t["name"][:200] == name))

    for report, used in imports(path, first["name"], shape, is_open):
        interpreter.resize_tensor_input(first["index"], used)
        interpreter.allocate_tensors()
        spread = 1 if first["dtype"] == np.float32 else 500
        interpreter.set_tensor(first["index"], (spread * sample(used)).astype(first["dtype"]))
        interpreter.invoke()
        for layer in report["layers"]:
            inputs = [interpreter.get_tensor(index_of(name)) for name in layer["inputs"]]
            record(layer, inputs, interpreter.get_tensor(index_of(layer["output"])))
        results = [
            op["outputs"][0]
            for op in interpreter._get_ops_details()
            if re.search("CONV|FULLY|MATMUL|CONCAT", op["op_name"])
            and details[op["inputs"][1]]["dtype"] not in (np.float32, np.int16, np.int32)
        ]
        imported = {index_of(layer["output"]) for layer in report["layers"]}
        assert set(results) <= imported, (path, report["skipped"])


def other_formats() -> Iterator[tuple[str, bytes, Shape]]:
    """The converter quantizes weights alone only where they have 1,024 elements."""
    import tensorflow as tf

    shape = (2, size(5, 7), size(5, 7), 16)
    sizes = [(3, 3, 16, 32), (6, 6, 32, 1), (2, 2, 32, 32), (32, 2 * size(16, 20))]
    weights = [(sample(extents) / 8).clip(-0.5, 0.5) for extents in sizes]
    biases = sample((3, 32))

    def network(x: Any, is_trained: bool) -> Any:
        def fake(values: Any, reach: float = 8, **options: Any) -> Any:
            quantize = tf.quantization.fake_quant_with_min_max_args
            return quantize(values, -reach, reach, **options) if is_trained else values

        w = [fake(tf.constant(values), 0.5, num_bits=4, narrow_range=True) for values in weights]
        x = fake(tf.nn.relu6(tf.nn.conv2d(fake(x), w[0], 2, "SAME") + biases[0]))
        x = fake(tf.nn.depthwise_conv2d(x, w[1], [1, 1, 1, 1], "SAME") + biases[1])
        if not is_trained:
            larger = [2, 2 * x.shape[1], 2 * x.shape[2], 32]
            x = tf.nn.conv2d_transpose(x, w[2], larger, 2) + biases[2]
        return fake(tf.matmul(tf.reshape(x, [-1, 32]), w[3]))

    for name in ("dynamic", "16x8", "int4"):
        function = tf.function(network, autograph=False).get_concrete_function(
            tf.TensorSpec(shape, name="x"), name == "int4"
        )
        converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter._experimental_low_bit_qat = name == "int4"
        if name == "16x8":
            converter.representative_dataset = [[sample(shape)] for _ in range(3)].__iter__
            converter.target_spec.supported_ops = [
                tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
            ]
        yield name, converter.convert(), shape


def tflite_files() -> None:
    for name in sys.argv[3:]:
        compare_tflite(Path(name), (), False, "BUILTIN_REF")


def tflite_tools() -> None:
    import keras
    import tensorflow as tf

    keras.utils.set_random_seed(SEED)
    for is_open in (False, True):
        for name, network, shape in keras_networks(is_open):
            stated = tf.TensorSpec(network.input_shape, name="x")
            function = tf.function(network, autograph=False).get_concrete_function(stated)
            converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
            converter.representative_dataset = [[sample(shape)] for _ in range(3)].__iter__
            path = Path(f"keras-{name}-{'open' if is_open else 'static'}.tflite")
            path.write_bytes(converter.convert())
            compare_tflite(path, shape, is_open)
    for name, model, shape in other_formats():
        Path(f"{name}.tflite").write_bytes(model)
        compare_tflite(Path(f"{name}.tflite"), shape, False)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    Path("recorded").mkdir(exist_ok=True)
    {"onnx": onnx_tools, "tflite": tflite_tools, "files": tflite_files}[sys.argv[1]]()
