waybill_generate(waybill_bench_api PROTOS bench/bench.proto)

# A whole broker, without the command line.
waybill_library(serving
  SOURCES log.cc serving.cc signals.cc storage.cc
  PUBLIC waybill::config waybill::server waybill::view
  PRIVATE $<TARGET_NAME_IF_EXISTS:absl::log_initialize> gRPC::gpr spdlog::spdlog waybill::endpoints waybill::http
          waybill::memory_store waybill::plain_grpc waybill::records waybill::repair waybill::rocksdb_store
          waybill::otlp)
target_compile_definitions(waybill_serving PUBLIC WAYBILL_VERSION="${PROJECT_VERSION}")
if(WAYBILL_SQL)
  target_link_libraries(waybill_serving PRIVATE waybill::sql_store)
  target_compile_definitions(waybill_serving PRIVATE WAYBILL_SQL)
endif()
if(WAYBILL_JEMALLOC)
  target_link_libraries(waybill_serving PUBLIC PkgConfig::jemalloc)
endif()

set(commands app backup bench bench_service broker call cancel certs cluster connector dead find gen import new node
             partition publish queue receive repair restore result route saga schedule schema send state status stream
             trace watch workflow)
list(TRANSFORM commands REPLACE ".+" "commands/\\0.cc")

waybill_program(waybill
  SOURCES ${commands} application_flags.cc applications.cc bench/child_process.cc bench/driver.cc broker_flags.cc
          call_flags.cc client_flags.cc command_line.cc completion.cc failure.cc input.cc line_sender.cc listing.cc
          main.cc method_stats.cc network.cc output.cc partition_status.cc
          replication.cc replies.cc routes.cc run_output.cc
          schedule_output.cc sending.cc settings_output.cc states.cc stored_replies.cc stream_call.cc values.cc
  LIBRARIES absl::cleanup absl::str_format CLI11::CLI11 waybill::backup waybill::calendar
            waybill::certificates waybill::client waybill::cluster
            waybill::codegen waybill::import waybill::repair waybill::serving waybill_bench_api)
if(WAYBILL_CONNECTOR)
  target_link_libraries(waybill PRIVATE waybill::connector)
  target_compile_definitions(waybill PRIVATE WAYBILL_CONNECTOR)
endif()
