"""`client.py LOG THREADS` hands a job to the warm worker, or runs it cold where there is none.

It starts once per job, so it is run as a script and imports next to nothing.
"""

import _socket
import os
import sys


def _connect() -> _socket.socket | None:
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.connect(os.environ["WERFLOW_WORKER"])
    except (KeyError, OSError):
        return None
    return connection


def _run_cold(arguments: list[str]) -> None:
    source = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [source, os.environ.get("PYTHONPATH")]))
    os.execv(sys.executable, [sys.executable, "-P", "-m", "werflow.engine.cold", *arguments])


def main(log: str, threads: str) -> int:
    rule = log.split("/")[3].removesuffix(".log")  # results/work/logs/RULE...
    connection = None if os.environ.get("WERFLOW_FOREGROUND") == log else _connect()
    if connection is None:
        _run_cold([log, threads])
        return 1
    standard_error = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, (2).to_bytes(4, sys.byteorder))
    try:
        connection.sendmsg([f"{log}\n{threads}".encode()], [standard_error])
        answer = connection.recv(1)
    except OSError:
        answer = b""
    except KeyboardInterrupt:
        return 130
    if not answer:
        sys.stderr.write(
            f"Error in step {rule}: its process was killed, perhaps for lack of memory. Run the "
            f"same command to resume.\nLog: {log}\n"
        )
    return answer[0] if answer else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
