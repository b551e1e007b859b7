"""Names the kinds of record in keys.h that none of some backups has.

Usage: missing_kinds.py BACKUP...
"""

import re
import struct
import sys
from pathlib import Path

KEYS_HEADER = Path(__file__).resolve().parents[2] / "broker/storage/records/keys.h"
# The first line, and the time of the backup.
HEADER_BYTES = len("waybill backup 1\n") + 8
SIZES = struct.Struct(">QQ")


def kinds_in(backup: Path) -> set[str]:
    records = (backup / "records").read_bytes()
    kinds = set()
    position = HEADER_BYTES
    while position + SIZES.size < len(records):
        key_size, value_size = SIZES.unpack_from(records, position)
        position += SIZES.size
        kinds.add(chr(records[position]))
        position += key_size + value_size
    return kinds


def main() -> None:
    found = {kind for backup in sys.argv[1:] for kind in kinds_in(Path(backup))}
    declared = re.findall(r"(k\w+) = '(.)'", KEYS_HEADER.read_text("utf-8"))
    print(*(name for name, kind in declared if kind not in found))


if __name__ == "__main__":
    main()
