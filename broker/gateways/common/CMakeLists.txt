waybill_library(gateway
  SOURCES client_pool.cc gateway.cc terms.cc trace_context.cc
  PUBLIC waybill::server waybill::view)
