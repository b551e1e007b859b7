add_subdirectory(runtime)

waybill_library(server
  SOURCES authenticator.cc broker.cc local_transport.cc
  PUBLIC waybill::client waybill::runtime
  PRIVATE Threads::Threads waybill::transport)
