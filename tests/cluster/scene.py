"""What a fault is, and what it is given."""

import dataclasses
from collections.abc import Callable

from cluster import Cluster, wait_until
from workload import Workload

KILL_LIMIT, FREEZE_LIMIT = 30, 60


@dataclasses.dataclass
class Scene:
    cluster: Cluster
    workload: Workload
    # The machine of each role, before the fault.
    roles: dict

    def await_new_primary(self):
        others = self.cluster.others(self.roles["primary"])
        wait_until(lambda: any(map(self.cluster.is_primary, others)), "another machine is the primary")

    def await_new_etcd_leader(self):
        others = self.cluster.others(self.roles["etcd"])
        wait_until(lambda: "StateLeader" in map(self.cluster.etcd_state, others), "etcd has a new leader")


@dataclasses.dataclass
class Fault:
    name: str
    # The longest that a call may wait, in seconds. For an outage it counts from the machines' return.
    limit: int
    inject: Callable[[Scene], None]
