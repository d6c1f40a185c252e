"""Strategies for Hypothesis.

Hypothesis shrinks the choices that a strategy has made, and a seed alone has no smaller neighbour.
So each example is a seed and a level for each of the case's dials, such as "at most this many
channels": see generators/shrink/dials.h. A new example has every dial at its top, which leaves the
case as it was drawn. Shrinking then lowers the levels.
"""

import functools
from typing import Any

from hypothesis import reject
from hypothesis.strategies import SearchStrategy

import quantcheck._native as native
from quantcheck._case import Case, case_of
from quantcheck._generator import LAST_SEED, Generator
from quantcheck._plugin import Contract

__all__ = ["cases"]

# A choice that is certain cannot shrink, so the top of a dial is only nearly certain.
NEARLY_CERTAIN = 1 - 1e-9
# Hypothesis sometimes draws a constant from the user's source instead. None lies in this range.
LEVEL_ZERO = 3**70
# Hypothesis lowers its choices in any order, so the dials of a larger case's values are locked.
MOST_VALUES_TO_SIMPLIFY = 16


def draw_level(data: Any, top: int, is_locked: bool) -> int:
    if top == 1:
        return int(data.draw_boolean(NEARLY_CERTAIN, forced=is_locked or None))
    highest = LEVEL_ZERO + top
    level = data.draw_integer(
        LEVEL_ZERO,
        highest,
        weights={highest: NEARLY_CERTAIN},
        shrink_towards=LEVEL_ZERO,
        forced=highest if is_locked else None,
    )
    return int(level) - LEVEL_ZERO


def turn(data: Any, case: native.Case, panel: native.Panel, is_locked: bool = False) -> native.Case:
    tops = panel.tops
    levels = [draw_level(data, top, is_locked) for top in tops]
    return case if levels == tops else panel.turn(levels) or reject()


class Cases(SearchStrategy[Case]):
    def __init__(self, where: str, contract: Contract | None) -> None:
        super().__init__()
        self.where = where
        self.generator = Generator(where, contract)
        # A shrink asks for the same seed hundreds of times.
        self.draw_with_dials = functools.lru_cache(1)(self._draw_with_dials)

    def __repr__(self) -> str:
        return f"cases({self.where!r})"

    def _draw_with_dials(self, seed: int) -> tuple[native.Case, native.Panel]:
        drawn = self.generator._native.draw(seed)
        return drawn, self.generator._native.dials(drawn)

    def do_draw(self, data: Any) -> Case:
        cut = turn(data, *self.draw_with_dials(data.draw_integer(0, LAST_SEED)))
        is_large = cut.value_count > MOST_VALUES_TO_SIMPLIFY
        simple = turn(data, cut, self.generator._native.value_dials(cut), is_locked=is_large)
        return case_of(simple, self.generator._contract)


def cases(where: str = "true", contract: Contract | None = None) -> SearchStrategy[Case]:
    """Gives the cases that meet the condition, and that a kernel with the contract may get."""
    return Cases(where, contract)
