"""Tells the database's primary, once a second, how much room this machine has and when its certificates end.

The active broker reads that, and refuses persistent sends before a disk is full.
"""

import contextlib
import shutil
import ssl
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import psycopg2

HOST = "{{host}}"
DATA = Path("/var/lib/waybill-patroni/data")
SETTINGS = Path("/etc/waybill-patroni")
# What PostgreSQL's log may grow to with no new message: wal_keep_size and max_wal_size.
LOG_BYTES = 3 << 30

# PostgreSQL keeps the room of erased rows for new ones. This estimates it from about 1,000 pages of the
# store's table and of the table with its long values. Less than a quarter of a page is of little use.
REUSABLE_BYTES = """
    SELECT coalesce(sum(step * room), 0)::bigint
    FROM pg_class, unnest(ARRAY[oid, reltoastrelid]) AS relation,
         LATERAL (SELECT pg_relation_size(relation) / 8192 AS pages) size,
         LATERAL (SELECT pages / 1000 + 1 AS step) sample,
         generate_series(0, pages - 1, step) AS page, pg_freespace(relation, page) AS room
    WHERE oid = to_regclass('waybill_records') AND room >= 2048"""
REPORT = """
    INSERT INTO machine_reports VALUES (%s, %s, %s, %s, now()) ON CONFLICT (name) DO UPDATE
    SET (is_primary, disk_free_bytes, certificate_expires_at_ms, reported_at) =
        (excluded.is_primary, excluded.disk_free_bytes, excluded.certificate_expires_at_ms, now())"""


def expiry_ms(certificate: Path) -> int:
    printed = subprocess.check_output(["openssl", "x509", "-noout", "-enddate", "-in", str(certificate)])
    return int(ssl.cert_time_to_seconds(printed.decode().strip().removeprefix("notAfter="))) * 1000


def log_bytes() -> int:
    total = 0
    for file in DATA.glob("pg_wal/0*"):
        with contextlib.suppress(FileNotFoundError):
            total += file.stat().st_size
    return total


def free_bytes(reusable: int) -> int:
    on_disk = max(0, shutil.disk_usage(DATA.parent).free - max(0, LOG_BYTES - log_bytes()))
    # Room in one table is of no use to another, so at least half of what is reported is on the disk.
    return on_disk + min(reusable, on_disk)


def connect() -> Any:
    connection = psycopg2.connect(
        host="{{hosts}}", port=10907, target_session_attrs="read-write", dbname="waybill", user="reporter",
        password="{{reporter_password}}", sslmode="verify-full", sslrootcert=str(SETTINGS / "ca.pem"),
        connect_timeout=2, keepalives_idle=2, keepalives_interval=1, tcp_user_timeout=4000,
        options="-c synchronous_commit=off -c jit=off")
    connection.autocommit = True
    return connection


def keep_reporting(connection: Any, expires_at_ms: int) -> None:
    cursor = connection.cursor()
    while True:
        cursor.execute(REUSABLE_BYTES)
        room = free_bytes(reusable=cursor.fetchone()[0])
        cursor.execute(REPORT, (HOST, connection.info.host == HOST, room, expires_at_ms))
        time.sleep(1)


def main() -> None:
    # install.sh restarts this program when it renews them. The broker's are issued together with these.
    expires_at_ms = min(expiry_ms(SETTINGS / name) for name in ["machine.pem", "ca.pem"])
    last_error = ""
    while True:
        try:
            with contextlib.closing(connect()) as connection:
                keep_reporting(connection, expires_at_ms)
        except (psycopg2.Error, OSError) as error:
            if str(error) != last_error:
                print("cannot report:", error, file=sys.stderr)
            last_error = str(error)
        time.sleep(1)


if __name__ == "__main__":
    main()
