find_package(OpenSSL REQUIRED COMPONENTS Crypto)

waybill_library(backup
  SOURCES archive.cc create.cc hashed_file.cc restore.cc
  PUBLIC waybill::store waybill::view waybill::wire
  PRIVATE OpenSSL::Crypto waybill::records)
