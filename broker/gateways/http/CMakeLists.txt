find_package(Boost 1.81 CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED)

# HTTP itself. All code that includes Boost is here, since it is slow to compile.
waybill_library(http_listener
  SOURCES boost_url.cc certificates.cc connection.cc listener.cc request_reader.cc response_stream.cc responses.cc
          target.cc worker_pool.cc
  PUBLIC waybill::view
  PRIVATE Boost::headers OpenSSL::SSL)
set_source_files_properties(boost_url.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The API.
waybill_library(http
  SOURCES admin_routes.cc call_routes.cc dispatch.cc enqueue_request.cc event_relay.cc event_stream.cc
          fire_and_forget.cc idempotency_key.cc incident_routes.cc openapi.cc request_context.cc schedule_json.cc
          schema_index.cc schema_routes.cc server.cc services.cc site_checks.cc stored_reply_routes.cc stream_call.cc
          typed_call.cc watch_route.cc workflow_changes.cc workflow_routes.cc
  PUBLIC waybill::config waybill::console waybill::gateway waybill::http_listener waybill::metrics
  PRIVATE waybill::codegen)
target_compile_definitions(waybill_http PRIVATE WAYBILL_VERSION="${PROJECT_VERSION}")

file(READ openapi.json document)
file(CONFIGURE OUTPUT openapi.inc CONTENT "R\"json(@document@)json\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS openapi.json)
target_include_directories(waybill_http PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
