waybill_library(console SOURCES assets.cc PUBLIC absl::strings)
