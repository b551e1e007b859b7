add_library(waybill_import INTERFACE)
add_library(waybill::import ALIAS waybill_import)
