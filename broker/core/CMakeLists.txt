waybill_library(core
  SOURCES account.cc admin/backup_desk.cc application/cataloguer.cc clients/permit.cc
          admin/admin_desk.cc admin/browser.cc admin/canceller.cc admin/network_desk.cc
          admin/queues.cc admin/state_desk.cc admin/tracer.cc admin/walk.cc
          agenda.cc application/application.cc application/deeds.cc
          application/direct_desk.cc application/directory.cc application/instances.cc
          application/queued_desk.cc application/retry_policy.cc application/state_book.cc
          application/terms.cc application/workplace.cc calls/aftermath.cc
          calls/direct_calls.cc calls/history.cc calls/results.cc calls/retention.cc
          clients/clients.cc clients/idempotency.cc clients/intake.cc
          clients/sessions.cc network/adverts.cc network/atlas.cc network/dock.cc
          network/link_lane.cc network/links.cc network/network.cc network/peers.cc
          network/plan.cc network/relay.cc network/transit.cc network/transits.cc
          node.cc queue/key_lines.cc queue/queue.cc queue/queue_counts.cc
          queue/queue_eviction.cc queue/queue_paging.cc queue/shelf.cc routing/audience.cc
          routing/post_office.cc routing/post_office_events.cc routing/routes.cc
  PUBLIC waybill::records absl::btree absl::inlined_vector)
target_compile_definitions(waybill_core PRIVATE WAYBILL_VERSION="${PROJECT_VERSION}")
