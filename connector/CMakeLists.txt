add_library(waybill_connector INTERFACE)
add_library(waybill::connector ALIAS waybill_connector)
