"""Draws cases from a seed."""

import ctypes

import quantcheck._native as native
from quantcheck._arguments import as_contract, as_integer, as_text
from quantcheck._case import Case, case_of
from quantcheck._plugin import Contract

LAST_SEED = 2**64 - 1


class Generator:
    """Draws the cases that meet a condition, and that a kernel with the contract may get."""

    def __init__(self, where: str = "true", contract: Contract | None = None) -> None:
        self._contract = as_contract(Contract() if contract is None else contract)
        condition = as_text("where", where)
        try:
            self._native = native.Generator(condition, ctypes.addressof(self._contract.fields))
        except ValueError as error:
            raise ValueError(f"where: {error}") from None

    def draw(self, seed: int) -> Case:
        """The same seed gives the same case within one release."""
        return case_of(self._native.draw(as_integer("seed", seed, 0, LAST_SEED)), self._contract)
