waybill_library(gateway SOURCES gateway.cc terms.cc PUBLIC waybill::server waybill::view)
