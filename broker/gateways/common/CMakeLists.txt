waybill_library(gateway
  SOURCES client_pool.cc gateway.cc request_options.cc run_access.cc run_waiters.cc trace_context.cc
  PUBLIC waybill::server waybill::view)
