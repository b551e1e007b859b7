waybill_generate(waybill_bench_api PROTOS bench/bench.proto)

set(commands app bench bench_service broker call cancel dead find gen new node publish queue receive result
             route send state status trace)
list(TRANSFORM commands REPLACE ".+" "commands/\\0.cc")

waybill_program(waybill
  SOURCES ${commands} applications.cc bench/child.cc bench/driver.cc call_flags.cc client_flags.cc
          command_line.cc failure.cc input.cc json.cc line_sender.cc listing.cc log.cc main.cc network.cc
          output.cc payloads.cc report.cc routes.cc schema.cc sending.cc signals.cc text.cc values.cc
  LIBRARIES absl::cleanup absl::str_format CLI11::CLI11 gRPC::gpr spdlog::spdlog waybill::client waybill::codegen
            waybill::config waybill::memory_store waybill::rocksdb_store waybill::server waybill_bench_api)
set_source_files_properties(main.cc commands/broker.cc
  PROPERTIES COMPILE_DEFINITIONS WAYBILL_VERSION="${PROJECT_VERSION}")
if(WAYBILL_JEMALLOC)
  target_link_libraries(waybill PRIVATE PkgConfig::jemalloc)
endif()
