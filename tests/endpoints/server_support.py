"""What the two test servers share: their arguments, their script and their record of requests."""

import argparse
import sys
import threading

_lock = threading.Lock()


def parse_arguments(*options):
    parser = argparse.ArgumentParser()
    parser.add_argument("address")
    for option in ("--certificate", "--key", *options):
        parser.add_argument(option)
    return parser.parse_args()


def step_of(script, attempt):
    """A message is a script such as "500;hang;200", with a step for each attempt. The last one repeats."""
    steps = script.split(";")
    return steps[min(int(attempt), len(steps)) - 1].split(" ")


def print_line(line):
    with _lock:
        print(line, flush=True)


def record(fields):
    """Prints a request as "got" and NAME=VALUE pairs, with tabs between."""
    escaped = (f"{name}={value}".encode("unicode_escape").decode() for name, value in fields)
    print_line("\t".join(("got", *escaped)))


class RequestHolder:
    """Holds requests until the test closes standard input, and counts how many it held at once."""

    def __init__(self):
        self._open = threading.Event()
        self._held = 0

    def hold(self):
        with _lock:
            self._held += 1
            print(f"holding {self._held}", flush=True)
        self._open.wait()
        with _lock:
            self._held -= 1

    def serve(self):
        print_line("ready")
        sys.stdin.read()
        self._open.set()
        threading.Event().wait()
