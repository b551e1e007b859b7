add_library(waybill_backup INTERFACE)
add_library(waybill::backup ALIAS waybill_backup)
