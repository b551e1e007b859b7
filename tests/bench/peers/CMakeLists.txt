find_package(PkgConfig REQUIRED)
pkg_check_modules(peer_clients IMPORTED_TARGET hiredis libnats librabbitmq)
if(NOT peer_clients_FOUND)
  return()
endif()

waybill_program(peer_bench
  SOURCES grpc.cc main.cc meter.cc nats.cc rabbitmq.cc redis.cc
  LIBRARIES absl::str_format gRPC::grpc++ PkgConfig::peer_clients)
waybill_program(contest SOURCES contest.cc LIBRARIES absl::strings waybill::test_servers)
add_dependencies(contest peer_bench waybill)
