waybill_generate(story_api PROTOS story.proto)

waybill_test(client_test
  SOURCES admin_test.cc call_test.cc connection_test.cc delivery_test.cc desk_service.cc fixture.cc
          gateway_api_test.cc handshake_test.cc order_test.cc resilience_test.cc retry_test.cc service_test.cc
          storage_test.cc threads_test.cc timing_test.cc
  LIBRARIES gRPC::grpc++ story_api waybill::memory_store waybill::power_cut waybill::rocksdb_store
            waybill::server waybill::test_support waybill::testing waybill::transport)
add_dependencies(client_test waybill)
waybill_test_over_grpc_too(client_test)

waybill_generate(billing_api PROTOS billing.proto)
waybill_test(flow_test
  SOURCES desk_service.cc fixture.cc late_limit_test.cc limits_test.cc priority_test.cc
  LIBRARIES billing_api story_api waybill::test_support waybill::testing)
