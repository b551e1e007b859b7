#!/bin/sh
# Installs this folder on {{host}}, and starts the services. Run it there as root. On a machine that already
# runs them, it replaces their files and reloads them. On one that has lost its disk, it joins the other two again.
set -eu
cd "$(dirname "$0")"

fail() {
  echo "install.sh: $1" >&2
  exit 1
}

[ "$(id -u)" = 0 ] || fail "run this as root"
getent passwd waybill >/dev/null || fail "install Waybill's package first"
for package in etcd-server odbc-postgresql openssl patroni "postgresql-{{postgres_version}}" python3-etcd python3-idna; do
  [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
    fail "the package $package is missing"
done
if [ -f /etc/waybill-etcd/etcd.yml ]; then
  grep -qxF 'name: "{{host}}"' /etc/waybill-etcd/etcd.yml || fail "this folder is for {{host}}, which is another machine"
  cmp -s waybill-etcd/ca.pem /etc/waybill-etcd/ca.pem || fail "this machine belongs to another cluster"
elif [ -f /var/lib/waybill/CURRENT ]; then
  fail "/var/lib/waybill holds a broker's store; back it up, stop that broker, and move the folder away"
fi
# With the variables that the service will have.
check_settings() (
  if [ -f /etc/waybill/environment ]; then
    while IFS= read -r line || [ -n "$line" ]; do
      case $line in [A-Za-z_]*=*) export "${line?}" ;; esac
    done </etc/waybill/environment
  fi
  cd waybill && waybill broker --config waybill.toml --check
)
check_settings >/dev/null 2>check.log || fail "waybill.toml is not valid: $(cat check.log)"
rm check.log

if [ ! -d /var/lib/waybill-etcd/member/wal ]; then
  # An etcd that has lost its data keeps restarting.
  systemctl stop waybill-etcd 2>/dev/null || true
  state=$(/usr/bin/python3 join_etcd.py) || fail "nothing was installed"
  sed -i "s/^initial-cluster-state: .*/initial-cluster-state: $state/" waybill-etcd/etcd.yml
fi

# install_folder NAME GROUP: copies NAME to /etc, where only root can change it and only the group can read it.
install_folder() {
  find "$1" -type d -exec install -d -o root -g "$2" -m 750 /etc/{} \;
  find "$1" -type f | while read -r file; do
    install -o root -g "$2" -m 640 "$file" "/etc/$file.new"
    mv "/etc/$file.new" "/etc/$file"
  done
}

install_folder waybill waybill
install_folder waybill-etcd etcd
install_folder waybill-patroni postgres
install -D -m 644 -t /etc/systemd/system systemd/waybill-*.service
install -D -m 644 -t /etc/systemd/system/waybill.service.d systemd/waybill.service.d/cluster.conf

if [ ! -d /run/systemd/system ]; then
  echo "Installed the files. systemd is not running, so nothing was started."
  exit 0
fi
systemctl daemon-reload
systemctl enable waybill-etcd waybill-patroni waybill-report waybill
systemctl start waybill-etcd
systemctl reload-or-restart waybill-patroni waybill-report waybill
