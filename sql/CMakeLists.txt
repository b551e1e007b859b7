add_library(waybill_sql INTERFACE)
add_library(waybill::sql ALIAS waybill_sql)
