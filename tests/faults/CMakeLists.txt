waybill_generate(cart_api PROTOS cart.proto)

waybill_test(faults_test
  SOURCES cancel_test.cc fixture.cc full_disk_test.cc isolation_test.cc resources_test.cc restore_test.cc
          results_test.cc unseen_test.cc worker_death_test.cc
  LIBRARIES cart_api waybill::memory_store waybill::records waybill::server waybill::test_support)
add_dependencies(faults_test waybill)
