waybill_test(operations_test
  SOURCES backup_test.cc import_test.cc monitoring_test.cc process_test.cc repair_test.cc
  LIBRARIES RocksDB::rocksdb-shared waybill::backup waybill::memory_store waybill::metrics waybill::records
            waybill::rocksdb_store waybill::test_support waybill::testing)
target_compile_definitions(operations_test PRIVATE WAYBILL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(operations_test waybill)
