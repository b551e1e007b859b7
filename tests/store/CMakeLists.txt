waybill_library(power_cut SOURCES power_cut.cc PRIVATE RocksDB::rocksdb-shared)

waybill_test(store_test
  SOURCES conformance_test.cc rocksdb_store_test.cc
  LIBRARIES waybill::memory_store waybill::rocksdb_store waybill::power_cut)
