waybill_library(endpoints SOURCES endpoints.cc PUBLIC waybill::server)
