# Patroni runs this machine's PostgreSQL, and promotes the synchronous replica when the primary is lost.
scope: "waybill-{{node}}"
name: "{{host}}"

restapi:
  listen: 0.0.0.0:10908
  connect_address: "{{host}}:10908"
  certfile: /etc/waybill-patroni/machine.pem
  keyfile: /etc/waybill-patroni/machine.key
  cafile: /etc/waybill-patroni/ca.pem
  verify_client: required

ctl:
  certfile: /etc/waybill-patroni/machine.pem
  keyfile: /etc/waybill-patroni/machine.key
  cacert: /etc/waybill-patroni/ca.pem

# Not etcd3. With that, Patroni 3.0 acts on a cached copy of etcd's keys. A primary that wakes from a freeze then takes
# the leader's key back from its successor, and confirmed commits are lost.
etcd:
  hosts: "{{etcd_servers}}"
  protocol: https
  cert: /etc/waybill-patroni/machine.pem
  key: /etc/waybill-patroni/machine.key
  cacert: /etc/waybill-patroni/ca.pem

# Read only when the cluster is created. Afterwards `patronictl edit-config` changes what is under dcs.
bootstrap:
  dcs:
    # A failover takes ttl and a few seconds more, which must fit into a call's default timeout of 30 s. A primary
    # that cannot reach etcd for retry_timeout steps down. Patroni wants loop_wait + 2 * retry_timeout <= ttl.
    ttl: 11
    loop_wait: 1
    retry_timeout: 5
    # No commit is confirmed until a replica has it, even if there is no replica.
    synchronous_mode: true
    synchronous_mode_strict: true
    # The synchronous replica has every confirmed commit, however far behind it seems.
    maximum_lag_on_failover: 1099511627776
    master_start_timeout: 10
    postgresql:
      use_pg_rewind: true
      # Patroni drops an absent machine's slot after ttl, and after a failover the replica would wait for a new one.
      use_slots: false
      # What only a replaced primary has was never confirmed.
      remove_data_directory_on_rewind_failure: true
      parameters:
        synchronous_commit: "on"
        # These decide how soon a silent replica is replaced, and how soon one follows a new primary.
        wal_sender_timeout: 5s
        wal_receiver_timeout: 5s
        wal_receiver_status_interval: 1s
        wal_retrieve_retry_interval: 500ms
        # The log that is kept for a machine that stays away. report.py sets room aside for it and max_wal_size.
        wal_keep_size: 2GB
        max_slot_wal_keep_size: 2GB
        max_wal_size: 1GB
        # The room of a drained queue counts as free only after a vacuum.
        autovacuum_naptime: 15s
        shared_buffers: 256MB
  initdb:
    - encoding: UTF8
    - locale: C
    - data-checksums
  post_bootstrap: psql --no-psqlrc --set ON_ERROR_STOP=1 --file /etc/waybill-patroni/bootstrap.sql --dbname

postgresql:
  listen: 0.0.0.0:10907
  connect_address: "{{host}}:10907"
  bin_dir: /usr/lib/postgresql/{{postgres_version}}/bin
  data_dir: /var/lib/waybill-patroni/data
  pgpass: /var/lib/waybill-patroni/pgpass
  use_unix_socket: true
  use_unix_socket_repl: true
  basebackup:
    checkpoint: fast
  authentication:
    superuser:
      username: postgres
    replication:
      username: replicator
      password: "{{replicator_password}}"
      sslmode: verify-full
      sslrootcert: /etc/waybill-patroni/ca.pem
    rewind:
      username: rewinder
      password: "{{rewinder_password}}"
      sslmode: verify-full
      sslrootcert: /etc/waybill-patroni/ca.pem
  parameters:
    unix_socket_directories: /var/lib/waybill-patroni
    password_encryption: scram-sha-256
    ssl: "on"
    ssl_cert_file: /etc/waybill-patroni/machine.pem
    ssl_key_file: /etc/waybill-patroni/machine.key
  pg_hba:
    - local all postgres peer
    - local replication replicator scram-sha-256
    - hostssl waybill waybill,reporter all scram-sha-256
    - hostssl replication replicator all scram-sha-256
    - hostssl postgres rewinder all scram-sha-256

# A replaced primary can confirm no commit, so nothing needs to reset its machine.
watchdog:
  mode: "off"
