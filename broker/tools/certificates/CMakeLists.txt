find_package(OpenSSL 3 REQUIRED)
waybill_library(certificates
  SOURCES authority.cc node_check.cc pem.cc
  PUBLIC waybill::wire
  PRIVATE OpenSSL::Crypto)
