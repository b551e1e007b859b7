"""For install.sh, on a machine whose etcd has no data. Prints that etcd's initial-cluster-state.

A member that has lost its data has forgotten its votes, so it must leave the cluster and join as a new one.
"""

import http.client
import json
import ssl
import sys
import time
from typing import Any

HOST = "{{host}}"
HOSTS = "{{hosts}}".split(",")
PEER_URLS = [f"https://{HOST}:10910"]
# etcd changes its members only once the others have been connected for some seconds.
PATIENCE_SECONDS = 30


def ask(host: str, method: str, path: str = "", body: object = None) -> Any:
    tls = ssl.create_default_context(cafile="waybill-etcd/ca.pem")
    tls.load_cert_chain("waybill-etcd/machine.pem", "waybill-etcd/machine.key")
    connection = http.client.HTTPSConnection(host, 10909, timeout=5, context=tls)
    try:
        connection.request(method, "/v2/members" + path, json.dumps(body) if body else None,
                           {"Content-Type": "application/json"})
        response = connection.getresponse()
        text = response.read().decode()
    except http.client.HTTPException as error:
        raise OSError(f"{host}: {error!r}") from error
    finally:
        connection.close()
    if response.status >= 300:
        raise OSError(f"{host}: {text.strip()}")
    return json.loads(text or "{}")


def answers(host: str) -> bool:
    try:
        ask(host, "GET")
    except OSError:
        return False
    return True


def join(other: str) -> str:
    """Goes on from wherever an earlier attempt has stopped."""
    own = [member for member in ask(other, "GET")["members"] if member["peerURLs"] == PEER_URLS]
    # A member has client URLs once it has run. Before that, only the three first members have names.
    if own and not own[0]["clientURLs"]:
        return "new" if own[0]["name"] else "existing"
    print(f"{HOST} has lost its data, and joins the cluster again.", file=sys.stderr)
    if own:
        ask(other, "DELETE", "/" + own[0]["id"])
    ask(other, "POST", body={"peerURLs": PEER_URLS})
    return "existing"


def initial_state() -> str:
    running = list(filter(answers, HOSTS))
    if HOST in running:
        sys.exit(f"This folder is for {HOST}, which is running as another machine.")
    if not running:
        return "new"
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return join(running[0])
        except OSError as error:
            if time.monotonic() > deadline:
                sys.exit(f"Cannot join etcd, for which both other machines must run: {error}")
        time.sleep(2)


if __name__ == "__main__":
    print(initial_state())
