find_package(ZLIB REQUIRED)

waybill_library(sql_store
  SOURCES epoch.cc lease.cc records_table.cc replication.cc schema.cc sql_store.cc
  PUBLIC waybill::sql waybill::store
  PRIVATE ZLIB::ZLIB absl::strings)
