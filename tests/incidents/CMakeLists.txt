find_package(CURL REQUIRED)

waybill_test(incidents_test
  SOURCES ../atomic/fixture.cc dead_letter_test.cc find_test.cc saga_admin_test.cc strict_request_test.cc
  LIBRARIES atomic_probe_api waybill::memory_store waybill::server waybill::test_support waybill::testing)

waybill_test(incidents_http_test
  SOURCES ../http/fixture.cc admin_log_test.cc edit_test.cc operator_test.cc
  LIBRARIES CURL::libcurl http_bank_api waybill::test_support waybill::view)
add_dependencies(incidents_http_test waybill)
