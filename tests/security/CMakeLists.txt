waybill_test(security_test
  SOURCES access_test.cc accounts_test.cc links_test.cc plain_call.cc result_owner_test.cc
          subscription_rights_test.cc vault.cc
  LIBRARIES gRPC::grpc++ mail_api waybill::test_support waybill::transport)
add_dependencies(security_test mail_service waybill)
