waybill_library(power_cut SOURCES power_cut.cc PRIVATE RocksDB::rocksdb-shared)

# Objects, since a linker would leave an archive's tests out. tests/sql runs them too.
add_library(store_conformance OBJECT conformance_test.cc)
target_link_libraries(store_conformance PUBLIC GTest::gmock waybill::store)
waybill_own_code(store_conformance)
target_compile_options(store_conformance PRIVATE -O0)

waybill_test(store_test
  SOURCES log_damage_test.cc rocksdb_store_test.cc space_test.cc table_damage_test.cc
  LIBRARIES store_conformance waybill::memory_store waybill::rocksdb_store waybill::power_cut)
