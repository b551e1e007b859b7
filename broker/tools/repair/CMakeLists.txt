waybill_library(repair
  SOURCES damaged_store.cc fifo_records.cc key_records.cc node_records.cc queue_rebuilder.cc read_only_folder.cc
          repair.cc reply_streams.cc report.cc retained_values.cc run_records.cc store_writer.cc
  PUBLIC waybill::store waybill::view
  PRIVATE RocksDB::rocksdb-shared absl::btree absl::flat_hash_set waybill::records waybill::rocksdb_store)
