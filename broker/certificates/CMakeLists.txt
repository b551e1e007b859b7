add_library(waybill_certificates INTERFACE)
add_library(waybill::certificates ALIAS waybill_certificates)
