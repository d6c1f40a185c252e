import numpy as np
import pytest
from hypothesis import given, seed, settings

import quantcheck as qc


def smallest_failure(kernel, where, number=0, contract=None):
    failures = []

    @seed(number)
    @settings(max_examples=1000)
    @given(qc.strategies.cases(where, contract))
    def test(case):
        try:
            qc.assert_close(kernel(case), case)
        except AssertionError:
            failures.append(case)
            raise

    with pytest.raises(AssertionError):
        test()
    return failures[-1]


@pytest.mark.parametrize("number", range(3))
def test_a_padding_bug_shrinks_to_under_ten_values(padding_bug, number):
    exec(padding_bug, module := {})
    case = smallest_failure(module["my_conv"], "op == conv and input_type == s8", number)
    assert case.value_count < 10
    assert case.input.type == "s8"


def test_shrinking_keeps_a_remainder_and_the_condition():
    def wrong_tail(case):
        right = case.expected().output
        return right ^ 64 if case.weights.shape[1] % 8 == 3 else right

    case = smallest_failure(
        wrong_tail, "op == fully_connected and depth > 20 and output_type == u8"
    )
    assert case.weights.shape == (1, 27)
    assert case.value_count == 54


def test_new_examples_are_not_cut_down():
    sizes = []

    @settings(max_examples=200)
    @given(qc.strategies.cases("op == conv"))
    def collect(case):
        sizes.append(case.value_count)

    collect()
    generator = qc.Generator("op == conv")
    assert np.median(sizes) > np.median([generator.draw(i).value_count for i in range(200)]) / 2


@given(qc.strategies.cases("op == conv", qc.Contract(saturation="any")))
def test_every_example_keeps_the_contract(case):
    assert qc.avoid_overflow(case, "any") == case
