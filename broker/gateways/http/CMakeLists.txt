find_package(Boost 1.81 CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED)

# HTTP itself. All code that includes Boost is here, since it is slow to compile.
waybill_library(http_listener
  SOURCES boost_url.cc certificates.cc connection.cc listener.cc request_reader.cc responses.cc target.cc
          response_stream.cc worker_pool.cc
  PUBLIC waybill::view
  PRIVATE Boost::headers OpenSSL::SSL)
set_source_files_properties(boost_url.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The API.
waybill_library(http
  SOURCES admin_routes.cc call_routes.cc dispatch.cc enqueue_request.cc fire_and_forget.cc openapi.cc
          request_context.cc schema_index.cc server.cc services.cc site_checks.cc idempotency_key.cc
          typed_call.cc event_stream.cc stream_call.cc
          incident_routes.cc schedule_json.cc schema_routes.cc
          workflow_changes.cc workflow_routes.cc
  PUBLIC waybill::config waybill::console waybill::gateway waybill::http_listener waybill::metrics
  PRIVATE waybill::codegen)
target_sources(waybill_http PRIVATE event_relay.cc stored_reply_routes.cc watch_route.cc)
target_compile_definitions(waybill_http PRIVATE WAYBILL_VERSION="${PROJECT_VERSION}")

file(READ openapi.json document)
file(CONFIGURE OUTPUT openapi.inc CONTENT "R\"json(@document@)json\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS openapi.json)
target_include_directories(waybill_http PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
