waybill_test(view_test
  SOURCES from_json_test.cc json_value_test.cc report_test.cc to_json_test.cc
  LIBRARIES waybill::codegen waybill::view)
target_compile_definitions(view_test PRIVATE WAYBILL_VIEW_TEST_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
