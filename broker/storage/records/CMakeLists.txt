waybill_library(records
  SOURCES ages.cc keys.cc reading.cc run_writer.cc snapshot.cc
  PUBLIC waybill::storage_proto waybill::store waybill::wire)
