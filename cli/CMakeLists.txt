waybill_generate(waybill_bench_api PROTOS bench/bench.proto)

set(commands app backup bench bench_service broker call cancel certs connector dead find gen import new node
             publish queue receive restore result route send state status trace)
list(TRANSFORM commands REPLACE ".+" "commands/\\0.cc")

waybill_program(waybill
  SOURCES ${commands} applications.cc bench/child.cc bench/driver.cc call_flags.cc client_flags.cc
          command_line.cc completion.cc failure.cc input.cc line_sender.cc listing.cc log.cc main.cc network.cc
          output.cc replies.cc routes.cc sending.cc serving.cc signals.cc storage.cc values.cc
  LIBRARIES absl::cleanup absl::str_format CLI11::CLI11 gRPC::gpr spdlog::spdlog waybill::backup
            waybill::certificates waybill::client waybill::codegen waybill::config waybill::endpoints
            waybill::http waybill::import waybill::memory_store waybill::plain_grpc waybill::rocksdb_store
            waybill::server waybill::view waybill_bench_api)
target_compile_definitions(waybill PRIVATE WAYBILL_VERSION="${PROJECT_VERSION}")
if(WAYBILL_SQL)
  target_link_libraries(waybill PRIVATE waybill::sql_store)
  target_compile_definitions(waybill PRIVATE WAYBILL_SQL)
endif()
if(WAYBILL_CONNECTOR)
  target_link_libraries(waybill PRIVATE waybill::connector)
  target_compile_definitions(waybill PRIVATE WAYBILL_CONNECTOR)
endif()
if(WAYBILL_JEMALLOC)
  target_link_libraries(waybill PRIVATE PkgConfig::jemalloc)
endif()
