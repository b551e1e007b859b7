waybill_generate(feed_api PROTOS feed.proto MOCKS)
waybill_test(direct_streams_test
  SOURCES call_test.cc failure_test.cc flow_test.cc protocol_test.cc tools_test.cc
  LIBRARIES feed_api waybill::test_support waybill::testing waybill::transport)
