waybill_generate(grpc_parcels_api PROTOS parcels.proto)
target_compile_options(grpc_parcels_api PRIVATE -O0)

waybill_library(plain_client SOURCES plain_client.cc PUBLIC absl::status absl::time PRIVATE gRPC::grpc++)
target_compile_options(waybill_plain_client PRIVATE -O0)

waybill_test(grpc_test
  SOURCES call_test.cc connection_test.cc gateway_test.cc metadata_test.cc
  LIBRARIES gRPC::grpc++ grpc_parcels_api waybill::grpc_common waybill::memory_store waybill::plain_grpc
            waybill::plain_client waybill::test_support waybill::transport)
target_compile_definitions(grpc_test PRIVATE WAYBILL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(grpc_test mail_client mail_service waybill)
