waybill_library(runtime SOURCES runtime.cc store_job.cc PUBLIC waybill::core)
