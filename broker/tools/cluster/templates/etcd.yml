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
# patroni.yml says why it uses this version of the API.
enable-v2: true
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
