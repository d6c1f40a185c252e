"""Tests my_conv. Findings are saved in quantcheck-corpus/, which belongs in version control."""

import pytest
from hypothesis import given, settings
from my_conv import my_conv

import quantcheck as qc

# This says which cases the kernel takes. Narrow it with terms such as "and layout == NHWC".
TAKES = "op == conv"
# A kernel that adds pairs of products in int16 declares saturation="adjacent".
CONTRACT = qc.Contract(rounding="unspecified", saturation="none")


@pytest.mark.parametrize("tile", [4, 8])
def test_search(quantcheck, tile):
    quantcheck.check(lambda case: my_conv(case, tile), where=TAKES, contract=CONTRACT)


@settings(deadline=None)
@given(qc.strategies.cases(TAKES, CONTRACT))
def test_with_hypothesis(case):
    qc.assert_close(my_conv(case), case)
