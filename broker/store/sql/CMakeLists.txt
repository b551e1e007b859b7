add_library(waybill_sql_store INTERFACE)
add_library(waybill::sql_store ALIAS waybill_sql_store)
