waybill_test(transport_test
  SOURCES framed_socket_test.cc transport_test.cc
  LIBRARIES waybill::test_support waybill::transport)
