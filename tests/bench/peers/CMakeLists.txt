add_test(NAME Bench.Report COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/report_test.py)

find_package(PkgConfig REQUIRED)
pkg_check_modules(peer_clients IMPORTED_TARGET hiredis libnats librabbitmq)
if(NOT peer_clients_FOUND)
  return()
endif()

waybill_program(peer_bench
  SOURCES grpc.cc main.cc meter.cc nats.cc nats_connections.cc rabbitmq.cc redis.cc
  LIBRARIES absl::str_format absl::strings gRPC::grpc++ PkgConfig::peer_clients)
waybill_program(contest
  SOURCES contest.cc http_load.cc rows.cc run.cc servers.cc
  LIBRARIES absl::str_format absl::strings waybill::test_servers)
add_dependencies(contest peer_bench waybill)
