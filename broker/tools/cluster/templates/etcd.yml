# etcd holds Patroni's record of which machine is the primary, and which is its synchronous replica.
name: "{{host}}"
data-dir: /var/lib/waybill-etcd
listen-client-urls: https://0.0.0.0:10909
advertise-client-urls: https://{{host}}:10909
listen-peer-urls: https://0.0.0.0:10910
initial-advertise-peer-urls: https://{{host}}:10910
initial-cluster: "{{etcd_peers}}"
initial-cluster-token: "waybill-{{node}}"
initial-cluster-state: new
# A member that returns from a partition then forces no election.
pre-vote: true
# Patroni speaks JSON over HTTP.
enable-grpc-gateway: true
enable-v2: false
auto-compaction-mode: periodic
auto-compaction-retention: 1h
logger: zap
log-level: warn
client-transport-security:
  cert-file: /etc/waybill-etcd/machine.pem
  key-file: /etc/waybill-etcd/machine.key
  trusted-ca-file: /etc/waybill-etcd/ca.pem
  client-cert-auth: true
peer-transport-security:
  cert-file: /etc/waybill-etcd/machine.pem
  key-file: /etc/waybill-etcd/machine.key
  trusted-ca-file: /etc/waybill-etcd/ca.pem
  client-cert-auth: true
