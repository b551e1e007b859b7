add_subdirectory(store)
add_subdirectory(config)

waybill_library(records
  SOURCES records/ages.cc records/keys.cc records/reading.cc records/run_writer.cc records/snapshot.cc
  PUBLIC waybill::storage_proto waybill::store waybill::wire)

waybill_library(core
  SOURCES core/account.cc core/admin/backup_desk.cc core/application/cataloguer.cc core/clients/permit.cc
          core/admin/admin_desk.cc core/admin/browser.cc core/admin/canceller.cc core/admin/network_desk.cc
          core/admin/queues.cc core/admin/state_desk.cc core/admin/tracer.cc core/admin/walk.cc
          core/agenda.cc core/application/application.cc core/application/deeds.cc
          core/application/direct_desk.cc core/application/directory.cc core/application/instances.cc
          core/application/queued_desk.cc core/application/retry_policy.cc core/application/state_book.cc
          core/application/terms.cc core/application/workplace.cc core/calls/aftermath.cc
          core/calls/direct_calls.cc core/calls/history.cc core/calls/results.cc core/calls/retention.cc
          core/clients/clients.cc core/clients/idempotency.cc core/clients/intake.cc
          core/clients/sessions.cc core/network/adverts.cc core/network/atlas.cc core/network/dock.cc
          core/network/link_lane.cc core/network/links.cc core/network/network.cc core/network/peers.cc
          core/network/plan.cc core/network/relay.cc core/network/transit.cc core/network/transits.cc
          core/node.cc core/queue/key_lines.cc core/queue/queue.cc core/queue/queue_counts.cc
          core/queue/queue_eviction.cc core/queue/queue_paging.cc core/queue/shelf.cc core/routing/audience.cc
          core/routing/post_office.cc core/routing/post_office_events.cc core/routing/routes.cc
  PUBLIC waybill::records absl::btree absl::inlined_vector)
target_compile_definitions(waybill_core PRIVATE WAYBILL_VERSION="${PROJECT_VERSION}")

waybill_library(runtime SOURCES runtime/runtime.cc runtime/store_job.cc PUBLIC waybill::core)

waybill_library(server
  SOURCES server/broker.cc server/doorkeeper.cc
  PUBLIC waybill::client waybill::runtime
  PRIVATE Threads::Threads waybill::transport)

waybill_library(testing
  SOURCES testing/test_broker.cc
  PUBLIC waybill::client
  PRIVATE waybill::memory_store waybill::server)
target_include_directories(waybill_testing PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/testing/include>)

# The parts around the broker, which reach it as clients in its process.
foreach(part view gateway grpc endpoints metrics console http backup certificates)
  add_subdirectory(${part})
endforeach()
