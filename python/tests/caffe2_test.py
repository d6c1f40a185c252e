import hashlib
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from quantcheck import caffe2

# These are digests of X and W from PyTorch 1.12.1's own functions, after np.random.seed(7).
ORIGINALS = [
    ((1, 1, 3, 1, 6, 1, 4, 3, 2, "NHWC"), "f462482ce536"),
    ((2, 1, 3, 2, 7, 2, 3, 2, 1, "NCHW", True), "48a21734773c"),
    ((1, 1, 3, 1, 6, 3, 1, 1, 2, "NHWC", True), "52f26297b5c5"),
    ((1, 0, 2, 1, 5, 2, 2, 2, 1, "NHWC", True, True, True), "8044820e61aa"),
    ((1, 1, 3, 1, 5, 2, 2, 2, 0, "NCHW", False, False, True), "f39a83d4387a"),
]


def digest(X, W):
    return hashlib.sha256(X.tobytes() + W.tobytes()).hexdigest()[:12]


@pytest.mark.parametrize(("arguments", "original"), ORIGINALS)
def test_a_seed_gives_the_originals_arrays(arguments, original):
    np.random.seed(7)
    assert digest(*caffe2.generate_conv_inputs(*arguments)[:2]) == original


def test_a_3d_depthwise_conv_has_the_originals_arrays_and_bias():
    np.random.seed(7)
    ones = (1, 1, 1)
    X, W, b = caffe2.generate_convnd_inputs(
        ones, ones, (3,) * 3, ones, (5,) * 3, 2, 1, 1, 1, "NHWC", True
    )
    assert digest(X, W) == "f0a93353850a"
    assert b.dtype == np.float32 and b == pytest.approx([-0.12690915, -0.5191373])


def test_an_fc_is_repaired_in_place_through_a_view():
    X = np.full((1, 5), 178, np.float32)
    stored = np.full((5, 2), 155, np.float32)
    stored[:, 1] = -100
    caffe2.avoid_vpmaddubsw_overflow_fc(1, 5, 2, X, -77, 178, stored.T, -100, 155)
    # The s8 operands become 127 and 1, and -128 and 0. The odd last weight has no partner.
    assert stored.T.tolist() == [[155, 29, 155, 29, 155], [-100, 28, -100, 28, -100]]


def test_a_conv_is_repaired_for_its_padding_too():
    X, W = np.full((1, 1, 1), -255.0), np.full((1, 2, 1), 255.0)
    caffe2.avoid_vpmaddubsw_overflow(
        (1,), (0,), (2,), (1,), (2,), 1, 1, 1, X.repeat(2, 1), -255, 0, W, 0, 255
    )
    assert W.ravel().tolist() == [255, 255]
    caffe2.avoid_vpmaddubsw_overflow((1,), (2,), (2,), (1,), (1,), 1, 1, 1, X, -255, 0, W, 0, 255)
    assert W.ravel().tolist() == [255, 129]


def test_the_tolerance_is_a_share_of_a_step_of_the_fitted_range():
    def passes(error, **options):
        ref = np.array([-55.0, 200.0])
        try:
            caffe2.check_quantized_results_close([(ref,), (ref,), (ref + error,)], **options)
        except AssertionError:
            return False
        return True

    assert passes(0.52) and not passes(0.54) and not passes(np.nan)
    assert passes(0.83, symmetric=True) and not passes(0.84, symmetric=True)
    assert passes(1.05, ref=np.array([510.0])) and not passes(1.07, ref=np.array([510.0]))
    assert passes(1.9, atol_scale=2) and passes(99, ref=np.array([]))


@given(size=st.integers(1, 4))
def test_hypothesis_drops_a_window_that_does_not_fit(size):
    X, _, _ = caffe2.generate_conv_inputs(1, 0, 3, 1, size, 1, 2, 2, 1, "NHWC")
    assert X.shape[1] >= 3


def repair_fc(X, W):
    caffe2.avoid_vpmaddubsw_overflow_fc(1, 2, 1, X, 0, 255, W, 0, 255)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("sizes", lambda: caffe2.generate_conv_inputs(1, 0, 3, 1, 2, 1, 2, 2, 1, "NHWC")),
        ("strides", lambda: caffe2.generate_conv_inputs(0, 0, 1, 1, 2, 1, 2, 2, 1, "NHWC")),
        ("order", lambda: caffe2.generate_conv_inputs(1, 0, 1, 1, 2, 1, 2, 2, 1, "CHWN")),
        ("X", lambda: repair_fc(np.ones((1, 1)), np.ones((1, 2)))),
        ("X", lambda: repair_fc(np.full((1, 2), np.nan), np.ones((1, 2)))),
        ("W", lambda: repair_fc(np.ones((1, 2)), np.full((1, 2), 256))),
        ("W", lambda: repair_fc(np.ones((1, 2)), [[1, 1]])),
        ("outputs", lambda: caffe2.check_quantized_results_close([])),
    ],
)
def test_a_bad_argument_is_named(name, call):
    with pytest.raises((TypeError, ValueError), match=f"^{name}:"):
        call()


def test_the_helpers_need_no_hypothesis():
    code = """if True:
        import sys
        sys.modules["hypothesis"] = None
        from quantcheck.caffe2 import *
        print(generate_conv_inputs(1, 0, 1, 1, 2, 1, 2, 3, 1, "NCHW")[1].shape)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "(3, 2, 1, 1)\n"
