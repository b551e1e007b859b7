waybill_test(unit_test
  SOURCES lane_test.cc queued_calls_test.cc records_test.cc suggestion_test.cc wire_test.cc
  LIBRARIES waybill::client waybill::memory_store waybill::records waybill::wire)

waybill_test(core_test
  SOURCES alarms_test.cc encoded_fields_test.cc migration_test.cc position_set_test.cc queue_disk_test.cc
          queue_fifo_test.cc queue_fixture.cc queue_limits_test.cc
          queue_memory_test.cc queue_model_test.cc queue_removal_test.cc queue_test.cc runs_test.cc
          topic_tree_test.cc
  LIBRARIES waybill::backup waybill::core waybill::memory_store waybill::rocksdb_store waybill::test_support)
target_compile_definitions(core_test PRIVATE FORMAT_1_DIR="${PROJECT_SOURCE_DIR}/tests/compatibility/format_1")
if(WAYBILL_SQL)
  target_link_libraries(core_test PRIVATE waybill::sql_store)
  target_compile_definitions(core_test PRIVATE WITH_SQL)
endif()
