find_package(Boost 1.81 CONFIG REQUIRED)
find_package(CURL 7.87 REQUIRED)
find_package(OpenSSL REQUIRED)

waybill_library(endpoints
  SOURCES atomic_answer.cc atomic_converter.cc atomic_json.cc completion_thread.cc converter.cc credentials.cc
          editions.cc endpoint.cc endpoints.cc event_loop.cc grpc_call.cc grpc_client.cc grpc_context.cc grpc_stream.cc
          headers.cc http_client.cc http_transfer.cc instance.cc json_converter.cc json_payloads.cc outcomes.cc
          problem_reporter.cc protobufjs.cc reflection.cc resolver.cc schema_builder.cc signature.cc stored_stream.cc
          type_finder.cc webhook_client.cc
  PUBLIC waybill::server
  PRIVATE absl::random_random absl::str_format Boost::headers CURL::libcurl gRPC::grpc++ OpenSSL::Crypto
          Threads::Threads waybill::codegen waybill::config waybill::grpc_common waybill::transport waybill::view)
target_link_libraries(waybill_endpoints PRIVATE waybill::endpoint_proto)
target_compile_definitions(waybill_endpoints PRIVATE WAYBILL_VERSION="${PROJECT_VERSION}")
