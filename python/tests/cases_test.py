import copy
import gc
import pickle
import subprocess
import sys

import numpy as np
import pytest
from my_conv import my_conv

import quantcheck as qc
from quantcheck import _native

FLOATS = ["f32", "f16", "bf16"]
SOURCES = [
    ("true", qc.Contract(row_strides=True)),
    ("op == conv", qc.Contract(rounding="fixed-double", saturation="any")),
    ("op == softmax or op == add or op == resize or op == average_pool", qc.Contract()),
    ("op == batch_matmul or op == mean or op == quantize or op == pad", qc.Contract()),
    (
        "op == fully_connected",
        qc.Contract(
            formats=qc.Formats(
                inputs=[*FLOATS, "s8", "e4m3"],
                weights=["u4", "s8", "nf4"],
                biases=FLOATS,
                outputs=FLOATS,
                scales=FLOATS,
                quantizers=["none", "row-asymmetric", "block-symmetric"],
                input_scales=["tensor", "row", "block"],
                sums=["f32", "f16"],
                blocks=True,
                offsets=True,
                input_blocks=True,
            )
        ),
    ),
    ("true", qc.Contract(formats=qc.Formats(inputs="f32", encodings=["q4_K", "q8_0"]))),
]


def fc(x, w, **more):
    fields = {"output": {"dtype": "u8", "scale": 4.0}, **more}
    tensors = {"input": {"data": x, "scale": 1.0}, "weights": {"data": w, "scale": 1.0}}
    return qc.Case("fully_connected", **{**tensors, **fields})


X = np.arange(6, dtype=np.uint8).reshape(2, 3)
W = np.array([[1, 2, 3], [4, 5, 6]], np.int8)


@pytest.mark.parametrize(("where", "contract"), SOURCES)
def test_the_expected_range_is_what_assert_close_accepts(where, contract):
    generator = qc.Generator(where, contract)
    for seed in range(60):
        case = generator.draw(seed)
        expected = case.expected()
        for right in expected[:3]:
            qc.assert_close(right, case)
        if not expected.output.size or case.output.type == "bf16":
            continue
        past = expected.highest.copy()
        if past.dtype.kind == "f":
            past.flat[0] = np.nextafter(past.flat[0], past.dtype.type(np.inf))
        elif past.flat[0] < np.iinfo(past.dtype).max:
            past.flat[0] += 1
        else:
            continue
        with pytest.raises(AssertionError, match=r"^1 of \d+ outputs"):
            qc.assert_close(past, case)


@pytest.mark.parametrize(("where", "contract"), SOURCES)
def test_a_case_survives_a_file_a_pickle_and_the_way_through_kernel_h(where, contract, tmp_path):
    generator = qc.Generator(where, contract)
    for seed in range(100):
        case = generator.draw(seed)
        case.save(tmp_path / "case.json")
        assert qc.Case.load(tmp_path / "case.json") == case
        assert pickle.loads(pickle.dumps(case)) == case == copy.deepcopy(case)
        seen = pickle.loads(pickle.dumps(case))
        object.__setattr__(seen, "_held", _native.Case.from_problem(case._address))
        assert np.array_equal(seen.expected().real, case.expected().real), case
        qc.assert_close(case.expected().output, seen, contract)
        if case.output.dtype.kind == "f" and case.weights and case.input.type in FLOATS:
            assert np.array_equal(seen.expected().highest, case.expected().highest), case


def test_a_pickled_case_and_a_findings_case_keep_their_contract():
    away, even = (qc.Contract(rounding=f"f32-half-{way}") for way in ("away", "even"))

    def rounds_away(case):
        return case.expected(away).output

    where = "op == fully_connected and output_type == u8"
    found = qc.search(rounds_away, where, even, cases=100).findings[0].case
    for case in (found, pickle.loads(pickle.dumps(found))):
        qc.assert_close(rounds_away(case), case, qc.Contract())
        with pytest.raises(AssertionError, match="not what f32-half-even gives"):
            qc.assert_close(rounds_away(case), case)


def test_the_oracle_agrees_with_the_template():
    generator = qc.Generator("op == conv")
    for seed in range(200):
        case = generator.draw(seed)
        qc.assert_close(my_conv(case), case)


class OnlyDlpack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.mark.parametrize(
    "spell",
    [
        np.asfortranarray,
        lambda a: np.repeat(a, 2, axis=1)[:, ::2],
        lambda a: a[::-1].copy()[::-1],
        lambda a: OnlyDlpack(np.asfortranarray(a)),
    ],
)
def test_any_spelling_of_an_array_gives_the_same_case(spell):
    case = fc(spell(X), spell(W), bias=np.array([8, -8], ">i4"))
    assert case == fc(X, W, bias=np.array([8, -8], np.int32))
    assert case.expected().real.tolist() == [[16, 9], [34, 54]]
    qc.assert_close(spell(np.array([[4, 2], [8, 14]], np.uint8)), case)


def test_other_operators_and_formats_are_built_from_the_keys_of_a_case_file():
    tensor = {"data": X, "scale": np.float32(0.5), "zero_point": np.uint8(1)}
    added = qc.Case("add", inputs=[tensor, tensor], output={"dtype": np.uint8, "scale": 1})
    assert added.expected().real.tolist() == [[-1, 0, 1], [2, 3, 4]]
    blocks = qc.Case(
        "fully_connected",
        input=np.ones((1, 4), np.float16),
        weights={"data": [[1, 1, 2, 2]], "dtype": "u4", "block": 2, "scale": np.array([[1, 8]])},
        output={"dtype": "f32"},
    )
    assert blocks.expected().output.tolist() == [[34]]


def test_a_failure_names_the_worst_output_and_the_cause():
    random = np.random.default_rng(1)
    x, w = random.integers(0, 256, (4, 16), np.uint8), random.integers(-9, 9, (4, 16), np.int8)
    bias = np.array([900, -700, 500, 1200], np.int32)
    output = {"dtype": "s8", "scale": 100.0}
    without_bias = fc(x, w, output=output).expected().output
    with pytest.raises(
        AssertionError, match=r"outputs are wrong\n  \[\d, 3\]: got(.|\n)*cause: bias"
    ):
        qc.assert_close(without_bias, fc(x, w, bias=bias, output=output))


def test_a_large_layers_cause_is_found_in_a_part_that_is_wrong():
    random = np.random.default_rng(1)
    x, w = (
        random.integers(0, 256, (32, 1024), np.uint8),
        random.integers(-9, 9, (999, 1024), np.int8),
    )
    bias = np.where(np.arange(999) < 980, 0, random.integers(9000, 20000, 999)).astype(np.int32)
    output = {"dtype": "s8", "scale": 2000.0}
    with pytest.raises(AssertionError, match=r"cause: bias.*\(judged by \d+ outputs\)"):
        qc.assert_close(
            fc(x, w, output=output).expected().output, fc(x, w, bias=bias, output=output)
        )


def test_arrays_outlive_their_case_and_nothing_can_change_it():
    case = fc(X, W)
    for owner, name in ((case, "output_min"), (case.weights, "scale")):
        with pytest.raises(AttributeError, match=name):
            setattr(owner, name, 1)
    data = case.weights.data
    assert not data.flags.writeable
    del case, owner
    gc.collect()
    others = [fc(X, -W) for _ in range(100)]
    assert np.array_equal(data, W) and others


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("op", lambda: qc.Case("convolution")),
        ("op", lambda: qc.Case(3)),
        ("input.data", lambda: fc("text", W)),
        ("input.data", lambda: fc([[1], [2, 3]], W)),
        ("input.data: has", lambda: fc(np.broadcast_to(X[0, 0], (2**20, 2**20)), W)),
        (
            "input.data: nan",
            lambda: fc(X, W, input=np.full((2, 3), np.nan, "f4"), output={"dtype": "f32"}),
        ),
        ("input.dtype", lambda: fc(X.astype(np.float64), W)),
        ("input.scale", lambda: fc(X, W, input=X)),
        ("input.scale", lambda: fc(X, W, input={"data": X, "scale": np.nan})),
        ("input.shape", lambda: fc(X, W, input={"data": X, "scale": 1, "shape": [3, 2]})),
        ("weights.data", lambda: fc(X, W, weights={"data": W * 9, "dtype": "s4", "scale": 1})),
        ("weights.shape", lambda: fc(X, W.T)),
        ("stride", lambda: fc(X, W, stride=2)),
        ("threads", lambda: fc(X, W, threads=2**70)),
        ("output", lambda: fc(X, W, output=object())),
        ("got", lambda: qc.assert_close(np.zeros((2, 2)), fc(X, W))),
        ("got", lambda: qc.assert_close(np.zeros(4, np.uint8), fc(X, W))),
        ("got", lambda: qc.assert_close(None, fc(X, W))),
        ("case", lambda: qc.assert_close(fc(X, W).expected().output, None)),
        ("saturation", lambda: qc.avoid_overflow(fc(X, W), "pairs")),
        ("path", lambda: qc.Case.load(3)),
        ("where", lambda: qc.Generator("op = conv")),
        ("where", lambda: qc.Generator("depth < 0")),
        ("where", lambda: qc.strategies.cases(None)),
        ("where", lambda: qc.search(my_conv, "depht > 3")),
        ("where", lambda: qc.search(my_conv, "true) or (true", qc.Contract(domain="true"))),
        ("seed", lambda: qc.Generator().draw(-1)),
        ("contract", lambda: qc.Generator("true", "adjacent")),
        ("alignment", lambda: qc.Generator("true", qc.Contract(alignment=3))),
        ("overread", lambda: qc.Generator("true", qc.Contract(overread={"inputs": -1}))),
        ("accuracy", lambda: qc.Generator("true", qc.Contract(accuracy="exactly"))),
        ("function", lambda: qc.search("my_conv")),
        ("cases", lambda: qc.search(my_conv, cases=0)),
        ("time", lambda: qc.search(my_conv, time="1m")),
    ],
)
def test_a_bad_argument_is_named(name, call):
    with pytest.raises((TypeError, ValueError), match=name):
        call()


def test_the_command_and_the_pytest_plugin_start_without_numpy():
    code = (
        "import sys, quantcheck.__main__, quantcheck.pytest_plugin; print('numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
