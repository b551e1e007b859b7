find_package(Boost 1.81 CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED)

waybill_library(http
  SOURCES administration.cc calls.cc certificates.cc connection.cc dispatch.cc listener.cc openapi.cc outline.cc
          request_reader.cc responses.cc server.cc services.cc site_checks.cc target.cc task.cc tasks.cc
          typed_call.cc workers.cc
  PUBLIC waybill::config waybill::console waybill::gateway waybill::metrics
  PRIVATE Boost::headers OpenSSL::SSL waybill::codegen)

file(READ openapi.json document)
file(CONFIGURE OUTPUT openapi.inc CONTENT "R\"json(@document@)json\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS openapi.json)
target_include_directories(waybill_http PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
