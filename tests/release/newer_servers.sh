#!/usr/bin/env bash
# Runs the SQL and connector tests against conda-forge's MySQL 8.4, and its RabbitMQ 4 with quorum queues.
# Then it exports spans to OpenTelemetry's receiver, which otel-tui contains, and checks them against its schema.
#
#   tests/release/newer_servers.sh BUILD_DIR
#
# The tests must be built in BUILD_DIR. The servers are installed in BUILD_DIR/newer_servers, once.
set -euo pipefail

build=$(realpath "${1:?usage: newer_servers.sh BUILD_DIR}")
export WAYBILL_TEST_MYSQL=$build/newer_servers/mysql
export WAYBILL_TEST_RABBITMQ=$build/newer_servers/rabbitmq
export WAYBILL_TEST_OTEL=$build/newer_servers/otel

# install_server PREFIX PROGRAM PACKAGE...
install_server() {
  [[ -x $1/bin/$2 ]] || micromamba create -y -q -p "$1" --override-channels -c conda-forge "${@:3}"
}

install_server "$WAYBILL_TEST_MYSQL" mysqld 'mysql-server=8.4' 'mysql-client=8.4'
install_server "$WAYBILL_TEST_RABBITMQ" rabbitmq-server 'rabbitmq-server=4'
install_server "$WAYBILL_TEST_OTEL" otel-tui otel-tui proto-opentelemetry-proto

# The filters leave out the cases that would only repeat the usual tests.
status=0
"$build/bin/sql_test" --gtest_filter='*MySql*' || status=1
"$build/bin/sql_broker_test" --gtest_filter='*MySql*' || status=1
"$build/bin/connector_test" --gtest_filter='-*/PostgreSQL:*TablesTest.*/SQLite:Postgres*:ConnectorConfig*' || status=1
WAYBILL_BIN=$build/bin /usr/bin/python3 -B "$(dirname "$0")/../telemetry/export_test.py" || status=1
exit "$status"
