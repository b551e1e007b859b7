waybill_library(repair
  SOURCES damaged_store.cc key_records.cc node_records.cc queue_rebuilder.cc read_only_folder.cc repair.cc
          report.cc fifo_records.cc retained_values.cc run_records.cc store_writer.cc
  PUBLIC waybill::store waybill::view
  PRIVATE RocksDB::rocksdb-shared absl::btree absl::flat_hash_set waybill::records waybill::rocksdb_store)
target_sources(waybill_repair PRIVATE reply_streams.cc)
