waybill_test(config_test SOURCES config_test.cc read_file_test.cc reload_test.cc settings_test.cc units_test.cc
  LIBRARIES waybill::config waybill::test_support)
target_compile_definitions(config_test PRIVATE WAYBILL_EVERY_KEY="${CMAKE_CURRENT_SOURCE_DIR}/every_key.toml"
  WAYBILL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
