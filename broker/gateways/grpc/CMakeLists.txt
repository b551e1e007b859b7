# gRPC's own protocols, for plain clients here and for plain servers in broker/gateways/endpoints.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
set(messages)
foreach(proto details health reflection)
  set(stem ${generated}/broker/gateways/grpc/${proto})
  add_custom_command(
    OUTPUT ${stem}.pb.cc ${stem}.pb.h
    COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${generated} broker/gateways/grpc/${proto}.proto
    DEPENDS ${proto}.proto protobuf::protoc
    COMMENT "Compiling broker/gateways/grpc/${proto}.proto"
    VERBATIM)
  list(APPEND messages ${stem}.pb.cc)
endforeach()
set_source_files_properties(${messages} PROPERTIES COMPILE_OPTIONS -w)

waybill_library(grpc_common SOURCES details.cc ${messages} PUBLIC waybill::wire PRIVATE waybill::view)
target_include_directories(waybill_grpc_common SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)

waybill_library(plain_grpc
  SOURCES call_limiter.cc call_plan.cc call_thread.cc error_response.cc grpc_gateway.cc health.cc metadata.cc
          reflection.cc reflection_resolver.cc server_call.cc stream_call.cc unary_call.cc workflow_call.cc
  PUBLIC waybill::gateway
  PRIVATE absl::btree absl::flat_hash_map absl::random_random Threads::Threads waybill::codegen
          waybill::grpc_common waybill::transport waybill::workflow_service_proto)
