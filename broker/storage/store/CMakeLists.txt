add_library(waybill_store INTERFACE)
add_library(waybill::store ALIAS waybill_store)
set_target_properties(waybill_store PROPERTIES EXPORT_NAME store)
target_link_libraries(waybill_store INTERFACE absl::function_ref absl::status absl::statusor)

waybill_library(memory_store SOURCES memory_store.cc PUBLIC waybill::store)

find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET GLOBAL libxxhash)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET GLOBAL libisal)

waybill_library(rocksdb_store
  SOURCES damage_list.cc data_folder.cc last_commit.cc rocksdb_coding.cc rocksdb_database.cc rocksdb_log.cc
          rocksdb_manifest.cc rocksdb_options.cc rocksdb_partitioner.cc rocksdb_recovery.cc rocksdb_salvage.cc
          rocksdb_space.cc rocksdb_store.cc rocksdb_table.cc rocksdb_table_removal.cc spare_file.cc
  PUBLIC waybill::store
  PRIVATE PkgConfig::isal PkgConfig::xxhash RocksDB::rocksdb-shared Threads::Threads
          absl::cleanup absl::strings absl::str_format)

if(WAYBILL_SQL)
  add_subdirectory(sql)
endif()
