add_subdirectory(runtime)

waybill_library(server
  SOURCES authenticator.cc broker.cc json_request_encoder.cc local_transport.cc
  PUBLIC waybill::client waybill::runtime
  PRIVATE Threads::Threads waybill::protojson waybill::transport)
