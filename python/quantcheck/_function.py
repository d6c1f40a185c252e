"""Turns a user's function into a Kernel, which runs either in each worker or in this process."""

import os
import pickle
import socket
import traceback
from collections.abc import Callable, Sequence
from typing import Any

from quantcheck import _command
from quantcheck._arguments import as_array, as_contract
from quantcheck._case import Case, borrow, give_back, parse_case
from quantcheck._forks import Forks
from quantcheck._plugin import Contract, Kernel, Problem, Unsupported
from quantcheck._problem import checked_result


def send_all(connection: socket.socket, contents: bytes) -> None:
    connection.sendall(contents, socket.MSG_NOSIGNAL)
    connection.shutdown(socket.SHUT_WR)


def receive_all(connection: socket.socket) -> bytes:
    with connection.makefile("rb") as stream:
        return stream.read()


def operand_bytes(case: Case) -> list[bytes]:
    return [tensor.buffer.tobytes() for tensor in (*case.inputs, case.weights, case.bias) if tensor]


class FunctionUnderTest:
    def __init__(self, function: Callable[[Case], Any], name: str, contract: Contract) -> None:
        self.function = function
        self.name = name
        self.contract = contract
        self.checked = as_contract(contract)
        self.is_isolated = True

    def call(self, case: Case) -> Any:
        result = self.function(case)
        return None if result is None else as_array("the result", result)[0]

    def call_here(self, contents: bytes) -> Any:
        """Runs a case file's contents in this process, and returns the output."""
        case = parse_case(contents, "a case", self.checked)
        before = operand_bytes(case)
        result = self.call(case)
        if operand_bytes(case) != before:
            raise RuntimeError("the function has changed its input, its weights or its bias")
        return checked_result(case.output.data if result is None else result, case.output)

    def answer_call(self, calls: socket.socket) -> None:
        with socket.socket(fileno=socket.recv_fds(calls, 1, 1)[1][0]) as connection:
            contents = receive_all(connection)
            try:
                answer = self.call_here(contents)
            except Unsupported as refusal:
                answer = "", str(refusal), ""
            except Exception as error:
                answer = type(error).__name__, str(error), traceback.format_exc()
            try:
                send_all(connection, pickle.dumps(answer))
            except BrokenPipeError:
                pass  # The call took so long that its worker has reported a hang.

    def ask_original(self, callers: socket.socket, case: Case) -> Any:
        """Has the original process make the call. Each call has a connection of its own."""
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                socket.send_fds(callers, [b"c"], [theirs.fileno()])
            send_all(ours, case._native.raw())
            answer = pickle.loads(receive_all(ours))
        # An exception comes as its class, its message and its traceback. A refusal has no class.
        if not isinstance(answer, tuple):
            return answer
        kind, message, frames = answer
        os.write(2, frames.encode(errors="replace"))
        raise (type(kind, (Exception,), {}) if kind else Unsupported)(message)

    def run(self, words: Sequence[str]) -> _command.Output:
        """Runs a command of the program, with this function as its only kernel."""
        calls, callers = socket.socketpair(type=socket.SOCK_SEQPACKET)

        def run_problem(problem: Problem, _: object) -> Any:
            case = borrow(problem, self.checked)
            try:
                return self.call(case) if self.is_isolated else self.ask_original(callers, case)
            finally:
                give_back(case)

        forks = Forks(Kernel(name=self.name, run=run_problem, **self.checked.terms), callers)
        with calls, callers:
            return forks.run(words, lambda: self.answer_call(calls), calls)
