"""Follows a guide as its reader would, in one shell in a scratch folder.

    run_guide.py BIN_DIR docs/guides/NAME.md

What it does with a fenced block depends on the block's language:

  console      Runs each "$ " line, and compares what it prints with the lines below it. Ids, times and the
               width of columns may differ. "…" stands for any text, and on a line of its own for any lines.
               The command must succeed, unless it ends in "# fails".
  toml         Saves it in the file that its first line names, as in "# waybill.toml".
  any other    Looks for its lines in the file that the last link before it leads to.

A comment "<!-- setup: COMMAND -->" runs first, and makes what the reader is assumed to have.
"""

import contextlib
import os
import re
import select
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable, Iterator

import markdown

TIMEOUT_SECONDS = 60
POLL_SECONDS = 0.05
# Each is replaced by a free port.
PORTS = ("10905", "10906", "10915", "4318", "50051", "8080")
# These change nothing, so they are repeated until they print what the guide shows.
READS_ONLY = re.compile(r"cat |grep |waybill (status|trace|find|node list|dead list|queue peek|state show)"
                        r"|waybill (dead summary|saga list|saga ended|schedule show)"
                        r"|waybill workflow (list|show)")
IN_BACKGROUND = re.compile(r" & \w+=\$!$")
VARYING = re.compile(r"(?<=\.)[0-9a-f]{16}(?=\.\d)|\d{4}-\d\d-\d\dT[\d:.]+Z")
# Keeps a broker off the default ports.
WRAPPER = """#!/bin/sh
case "$*" in
  *--listen* | *--check*) ;;
  broker*) set -- "$@" --listen 127.0.0.1:10905 --http 127.0.0.1:10906 ;;
esac
exec {program} "$@"
"""


class Mismatch(Exception):
    pass


def normalise(text: str) -> str:
    return "".join(" ".join(line.split()) + "\n" for line in VARYING.sub("*", text).splitlines())


def matches(shown: str, printed: str) -> bool:
    pattern = "".join(r"(?:.*\n)*" if line == "…" else ".*".join(map(re.escape, line.split("…"))) + "\n"
                      for line in normalise(shown).splitlines())
    return re.fullmatch(pattern, normalise(printed)) is not None


def eventually(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


class Shell:
    """One bash, whose variables and jobs last from command to command."""

    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        self.work = folder / "work"
        self.work.mkdir()
        self._folder = folder
        self._count = 0
        self._bash = subprocess.Popen(["bash", "-o", "pipefail"], cwd=self.work, env=environment, bufsize=0,
                                      stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)

    def close(self) -> None:
        os.killpg(self._bash.pid, signal.SIGKILL)
        self._bash.wait()

    def run(self, command: str) -> tuple[int, Path]:
        """Returns the exit code and the file with the output, to which a background job goes on writing."""
        assert self._bash.stdin and self._bash.stdout
        self._count += 1
        output = self._folder / f"{self._count}.out"
        self._bash.stdin.write(f"{{ {command}\n}} </dev/null >{shlex.quote(str(output))} 2>&1; echo $?\n"
                               .encode())
        is_ready = select.select([self._bash.stdout], [], [], TIMEOUT_SECONDS)[0]
        code = self._bash.stdout.readline() if is_ready else b""
        if not code:
            raise Mismatch(f"$ {command}\ndid not finish")
        return int(code), output


def check_command(shell: Shell, command: str, shown: str) -> None:
    code, output = shell.run(command)

    def is_as_shown() -> bool:
        return (code != 0) == command.endswith("# fails") and matches(shown, output.read_text("utf-8"))

    def is_as_shown_again() -> bool:
        nonlocal code, output
        code, output = shell.run(command)
        return is_as_shown()

    if IN_BACKGROUND.search(command):
        shown = "…\n…listening on …\n…" if command.startswith("waybill broker") and not shown else shown
        passed = eventually(lambda: matches(f"…\n{shown.rstrip()}\n…" if shown else "…",
                                            output.read_text("utf-8")))
    else:
        passed = is_as_shown() or (READS_ONLY.match(command) is not None and eventually(is_as_shown_again))
    if not passed:
        raise Mismatch(f"$ {command}\nThe guide shows:\n{shown}\nIt exited with {code}, and printed:\n"
                       + output.read_text("utf-8"))


def commands(transcript: str) -> Iterator[tuple[str, str]]:
    """Each command, which may go on after a backslash, with the output that is shown for it."""
    for step in re.split(r"^\$ ", transcript, flags=re.MULTILINE)[1:]:
        command, shown = re.split(r"(?<!\\)\n", step, maxsplit=1)
        yield command, shown


def check_excerpt(excerpt: str, source: Path) -> None:
    if not source.is_file() or normalise(excerpt) not in normalise(source.read_text("utf-8")):
        raise Mismatch(f"{source} does not have these lines:\n{excerpt}")


def follow(guide: Path, shell: Shell, with_free_ports: Callable[[str], str]) -> None:
    text = guide.read_text("utf-8")
    for command in re.findall(r"<!-- setup: (.*) -->", text):
        check_command(shell, command, "…")
    for block in markdown.blocks(text):
        if block.language == "console":
            for command, shown in commands(with_free_ports(block.text)):
                check_command(shell, command, shown)
        elif block.language == "toml":
            name = block.text.splitlines()[0].removeprefix("# ")
            (shell.work / name).write_text(with_free_ports(block.text), "utf-8")
        else:
            check_excerpt(block.text, guide.parent / block.source)


def reserve_port(stack: contextlib.ExitStack) -> str:
    """A socket that is bound but does not listen keeps the port from others, and lets a server have it."""
    holder = stack.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return str(holder.getsockname()[1])


def main() -> None:
    programs, guide = (Path(argument).resolve() for argument in sys.argv[1:])
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        ports = {port: reserve_port(stack) for port in PORTS}

        def with_free_ports(text: str) -> str:
            return re.sub(rf"\b({'|'.join(PORTS)})\b", lambda port: ports[port[0]], text)

        wrapper = folder / "waybill"
        wrapper.write_text(with_free_ports(WRAPPER).format(program=shlex.quote(str(programs / "waybill"))))
        wrapper.chmod(0o700)
        environment = {name: value for name, value in os.environ.items() if not name.startswith("WAYBILL_")}
        environment.update(PATH=f"{folder}:{programs}:{os.environ['PATH']}", SRC=str(markdown.ROOT),
                           WAYBILL_BROKER=with_free_ports("127.0.0.1:10905"), no_proxy="127.0.0.1")
        shell = stack.enter_context(contextlib.closing(Shell(folder, environment)))
        try:
            follow(guide, shell, with_free_ports)
        except Mismatch as mismatch:
            sys.exit(f"{guide.name}: {mismatch}")


if __name__ == "__main__":
    main()
