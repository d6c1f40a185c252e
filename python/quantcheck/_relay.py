"""Stands in for a worker. quantcheck starts it as: _relay.py ./DESCRIPTOR.

It sends its standard streams down that socket, to the process that has the function under test.
It then waits until the worker which that process forks has ended, and exits with its status. If
that process is killed first, the relay interrupts quantcheck, which leads the relay's session.
"""

import os
import select
import signal
import socket
import sys

status_in, status_out = os.pipe()
requests = socket.socket(fileno=int(os.path.basename(sys.argv[1])))
socket.send_fds(requests, [b"w"], [0, 1, 2, status_out])
for descriptor in (0, 1, status_out):
    os.close(descriptor)
waiting = select.poll()
for end in (status_in, requests):
    waiting.register(end, select.POLLIN)
if status_in not in dict(waiting.poll()):
    os.kill(os.getsid(0), signal.SIGINT)
sys.exit((os.read(status_in, 1) or b"\1")[0])
