add_subdirectory(runtime)

waybill_library(server
  SOURCES broker.cc authenticator.cc
  PUBLIC waybill::client waybill::runtime
  PRIVATE Threads::Threads waybill::transport)
