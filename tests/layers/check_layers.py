"""Fails on an #include that goes against the layers.

Usage: python3 tests/layers/check_layers.py [ROOT]
"""

import graphlib
import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

Table = Mapping[str, list[str]]

PUBLIC = "rpc/include/waybill"
# The installed headers that hold plain values, and so need nothing of the client.
VALUES = [f"{PUBLIC}/{name}.h"
          for name in ("address", "call_options", "client_options", "errors", "message_id", "wire_id")]
WIRE = ["protos/**", "rpc/wire", *VALUES]
CLIENT = [*WIRE, PUBLIC]
STORE = "broker/storage/store"
RECORDS = [*WIRE, f"{STORE}/store.h", "broker/storage/records"]
GATEWAY_API = ["rpc/client/gateway_api.h", "rpc/client/gateway_feeds.h"]
GATEWAY = [*CLIENT, *GATEWAY_API, "codegen", "view/**", "broker/config", "broker/server",
           "broker/core/common/authorizer.h"]
CORE_ORDER = ["common", "queue", "telemetry", "calls", "topology", "schema", "workflows", "application",
              "forwarding", "partitions", "routing", "schedules", "clients", "admin", "protocol"]


def core_below(layer: str | None) -> list[str]:
    """What a folder of the core may include. None stands for the top, above every folder."""
    lower = CORE_ORDER if layer is None else CORE_ORDER[:CORE_ORDER.index(layer)]
    return [*RECORDS, "broker/calendar", "broker/core", *(f"broker/core/{name}" for name in lower)]


# Each layer, and what it may include besides itself: other layers, or single headers. Nothing is inherited.
# A layer is a folder without its subfolders, a folder with them ("/**"), or a pair of files (".*").
LAYERS: Table = {
    "protos/**": [],
    "sql": [],

    PUBLIC: ["protos/**"],
    "codegen": ["protos/**"],
    "rpc/wire": ["protos/**", *VALUES],
    "rpc/transport/**": WIRE,
    "rpc/common": CLIENT,
    "rpc/workflow": [*CLIENT, "rpc/common"],
    "rpc/host": [*CLIENT, "rpc/common", "rpc/workflow"],
    "rpc/client": [*CLIENT, "rpc/transport/**", "rpc/common", "rpc/host"],
    "rpc/application": [*CLIENT, "rpc/host", "rpc/client"],
    "view/**": [*CLIENT, "codegen", "rpc/common/encoding.h"],

    STORE: [],
    f"{STORE}/sql": [STORE, "sql"],
    "broker/storage/records": [*WIRE, f"{STORE}/store.h"],

    "broker/calendar": WIRE,

    # The files at the top of the core, apart from node.*, are the types that it shares with its callers.
    "broker/core": RECORDS,
    **{f"broker/core/{layer}": core_below(layer) for layer in CORE_ORDER},
    "broker/core/schema": [*core_below("schema"), "codegen/schema_limits.h"],
    "broker/core/node.*": core_below(None),

    "broker/config": [*WIRE, "view/json_value.h", "broker/calendar", "broker/core/settings.h"],
    "broker/server/runtime": [*RECORDS, "broker/core", "broker/core/node.*"],
    "broker/server": [*CLIENT, "rpc/transport/**", "rpc/client/gateway_api.h", f"{STORE}/store.h",
                      "rpc/common/encoding.h", "view/json_value.h", "view/protojson/parser.h",
                      "broker/core", "broker/config", "broker/server/runtime"],
    "broker/testing/**": [*CLIENT, "rpc/workflow", STORE, "broker/calendar", "broker/server"],

    "broker/gateways/common": GATEWAY,
    "broker/gateways/console/**": [],
    "broker/gateways/metrics": ["protos/**"],
    "broker/gateways/otlp": ["broker/core/notice.h", "broker/core/span.h", "broker/config/telemetry.h",
                             "broker/gateways/metrics"],
    "broker/gateways/grpc": [*GATEWAY, "rpc/transport/**", "broker/gateways/common"],
    "broker/gateways/http": [*GATEWAY, "broker/gateways/common", "broker/gateways/console/**",
                             "broker/gateways/metrics"],
    "broker/gateways/endpoints": [*GATEWAY, "rpc/transport/**", "broker/gateways/grpc/details.h",
                                  "broker/gateways/grpc/reflection.proto"],

    "broker/tools/backup": [*RECORDS, STORE, "view/**"],
    "broker/tools/certificates": WIRE,
    "broker/tools/cluster": [*WIRE, "broker/tools/certificates"],
    "broker/tools/repair": [*RECORDS, STORE, "view/**"],
    "import": [*WIRE, "broker/config/listen_address.h"],
    "connector/**": [*CLIENT, "codegen", "sql", "view/**", "broker/config/files.h",
                     "broker/config/section.h", "broker/core/notice.h"],

    "cli/**": [*CLIENT, "codegen", "view/**", STORE, f"{STORE}/sql", "broker/storage/records", "broker/core",
               "broker/config", "broker/gateways/endpoints", "broker/gateways/grpc", "broker/gateways/http",
               "broker/tools/backup", "broker/tools/certificates", "broker/tools/cluster",
               "broker/tools/repair", "import",
               "broker/gateways/otlp", "connector/**", *GATEWAY_API, "broker/calendar"],
    "samples/**": ["protos/**", PUBLIC, "broker/testing/**"],
}

# Tests may include anything, and nothing may include them.
UNCHECKED = "tests"
# Where the compiler looks for a project header.
INCLUDE_ROOTS = ("", "rpc/include", "broker/testing/include", "protos")

# The core has no I/O, clock, threads or chance of its own. Of the system's headers it may use only those of
# the C++ library, without these.
IMPURE_HEADER = re.compile(r"""
    (iostream|fstream|filesystem|cstdio|csignal|print|syncstream|chrono|ctime)$
  | (thread|mutex|shared_mutex|condition_variable|future|atomic|semaphore|latch|barrier|stop_token)$
  | absl/(time/clock\.h|synchronization/|random/|log/)
  | (grpc|grpcpp|rocksdb|spdlog|boost)/
""", re.VERBOSE)
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)[>"]')
CLIENT_INTERNALS = re.compile(r"(?<![\w:])(::)?(waybill::internal\b|internal::)")
RAW_STRING = re.compile(r'R"(\w*)\(.*?\)\1"', re.DOTALL)


def layer_of(path: str, table: Table) -> str | None:
    """The layer that a file belongs to."""
    file = PurePosixPath(path)
    candidates = [f"{file.with_suffix('')}.*", str(file.parent), *(f"{up}/**" for up in file.parents)]
    return next((layer for layer in candidates if layer in table), None)


def check_table(table: Table) -> Iterator[str]:
    graph: dict[str, set[str]] = {layer: set() for layer in table}
    for layer, allowed in table.items():
        for entry in allowed:
            target = entry if entry in table else layer_of(entry, table) if Path(entry).suffix else None
            if target is None:
                yield f"the table lets {layer} include {entry}, which is in no layer"
            elif target != layer:
                graph[layer].add(target)
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield "the table has a cycle: " + " -> ".join(reversed(error.args[1]))


def source_files(root: Path) -> Iterator[str]:
    for folder, subfolders, files in os.walk(root):
        skipped = {UNCHECKED, "build"} if Path(folder) == root else {"node_modules"}
        subfolders[:] = sorted(name for name in subfolders if name not in skipped and name[0] != "."
                               and not Path(folder, name, "CMakeCache.txt").exists())
        for name in sorted(files):
            if name.endswith((".h", ".cc")):
                yield Path(folder, name).relative_to(root).as_posix()


def resolve(root: Path, includer: str, header: str) -> str | None:
    """The project's file that an #include names, or the schema that it is generated from."""
    source = re.sub(r"\.(pb|waybill|waybill_mock)\.h$", ".proto", header)
    for base in (os.path.dirname(includer), *INCLUDE_ROOTS):
        path = os.path.normpath(os.path.join(base, source))
        if (root / path).is_file():
            return path
    return None


def check_include(root: Path, path: str, layer: str, include: re.Match[str], table: Table) -> Iterator[str]:
    bracket, header = include.groups()
    target = resolve(root, path, header)
    if target is not None:
        target_layer = layer_of(target, table)
        if target_layer != layer and target_layer not in table[layer] and target not in table[layer]:
            yield f"{layer} may not include {target}"
    elif bracket == '"' and "/" in header and (root / header.split("/")[0]).is_dir():
        yield f"{header} does not exist"
    elif path.startswith("broker/core/") and (IMPURE_HEADER.match(header) or bracket + header[-2:] == "<.h"):
        yield f"the core has no I/O, clock or threads, so it may not include {header}"


def check_file(root: Path, path: str, layer: str, table: Table) -> Iterator[str]:
    # The generators hold C++ text in raw strings. Their lines are blanked, which keeps the line numbers.
    text = RAW_STRING.sub(lambda raw: "\n" * raw[0].count("\n"), (root / path).read_text(encoding="utf-8"))
    for number, line in enumerate(text.split("\n"), 1):
        if include := INCLUDE.match(line):
            yield from (f"{path}:{number}: {why}" for why in check_include(root, path, layer, include, table))
        elif path.startswith("broker/gateways/") and CLIENT_INTERNALS.search(line.split("//")[0]):
            yield f"{path}:{number}: a gateway uses rpc/client/gateway_api.h, not waybill::internal"


def check(root: Path, table: Table) -> list[str]:
    """A line for each violation."""
    problems = list(check_table(table))
    for path in source_files(root):
        if layer := layer_of(path, table):
            problems += check_file(root, path, layer, table)
        else:
            problems.append(f"{os.path.dirname(path) or '.'}: this folder is missing from the table")
    return list(dict.fromkeys(problems))


def main(arguments: list[str]) -> int:
    root = Path(arguments[0]) if arguments else Path(__file__).resolve().parents[2]
    if len(arguments) > 1 or not root.is_dir():
        print(__doc__, file=sys.stderr)
        return 2
    problems = check(root, LAYERS)
    if problems:
        print(*problems, "The layers are in tests/layers/check_layers.py.", sep="\n", file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
