find_package(CURL REQUIRED)

waybill_generate(http_bank_api PROTOS bank.proto)

waybill_test(http_test
  SOURCES api_test.cc connection_test.cc fixture.cc listener_test.cc masking_test.cc tasks_test.cc
          worker_pool_test.cc
  LIBRARIES CURL::libcurl http_bank_api waybill::http waybill::test_support waybill::view)
target_compile_definitions(http_test PRIVATE WAYBILL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(http_test mail_service waybill)
if(WAYBILL_SQL)
  target_compile_definitions(http_test PRIVATE WAYBILL_SQL)
endif()
