find_package(CURL 7.80 REQUIRED)
find_package(OpenSSL REQUIRED)

waybill_library(endpoints
  SOURCES courier.cc endpoints.cc grpc_call.cc grpc_courier.cc headers.cc http_client.cc http_courier.cc
          instance.cc reflection.cc signature.cc
  PUBLIC waybill::server
  PRIVATE absl::flat_hash_map absl::str_format CURL::libcurl gRPC::grpc++ OpenSSL::Crypto waybill::config
          waybill::grpc_common waybill::transport waybill::view)
target_compile_definitions(waybill_endpoints PRIVATE WAYBILL_VERSION="${PROJECT_VERSION}")
