waybill_test(unit_test
  SOURCES lane_test.cc queued_calls_test.cc records_test.cc wire_test.cc
  LIBRARIES waybill::client waybill::memory_store waybill::records waybill::wire)
