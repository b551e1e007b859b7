waybill_test(config_test SOURCES config_test.cc units_test.cc LIBRARIES waybill::config)
target_compile_definitions(config_test PRIVATE WAYBILL_EVERY_KEY="${CMAKE_CURRENT_SOURCE_DIR}/every_key.toml")
