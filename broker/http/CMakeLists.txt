waybill_library(http SOURCES server.cc PUBLIC waybill::config waybill::console waybill::gateway waybill::metrics)
