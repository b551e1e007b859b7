waybill_test(security_test
  SOURCES access_test.cc accounts_test.cc links_test.cc plain_call.cc vault.cc
  LIBRARIES gRPC::grpc++ mail_api waybill::test_support waybill::transport)
add_dependencies(security_test mail_service waybill)
