waybill_library(sql_store
  SOURCES durability.cc epoch.cc lease.cc records_table.cc sql_store.cc
  PUBLIC waybill::sql waybill::store
  PRIVATE absl::strings)
