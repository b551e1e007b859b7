waybill_library(metrics SOURCES metrics.cc PUBLIC waybill::wire)
