add_library(waybill_store INTERFACE)
add_library(waybill::store ALIAS waybill_store)
set_target_properties(waybill_store PROPERTIES EXPORT_NAME store)
target_link_libraries(waybill_store INTERFACE absl::function_ref absl::status absl::statusor)

waybill_library(memory_store SOURCES memory_store.cc PUBLIC waybill::store)

waybill_library(rocksdb_store
  SOURCES data_folder.cc rocksdb_log.cc rocksdb_space.cc rocksdb_store.cc
  PUBLIC waybill::store
  PRIVATE RocksDB::rocksdb-shared absl::strings)

if(WAYBILL_SQL)
  add_subdirectory(sql)
endif()
