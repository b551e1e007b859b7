waybill_library(core
  SOURCES account.cc admin/admin_log.cc admin/admin_service.cc admin/backup_requests.cc admin/call_requests.cc
          admin/change_checks.cc admin/dead_letter_filter.cc admin/dead_letter_groups.cc admin/dead_letter_requests.cc
          admin/message_reporter.cc admin/message_requests.cc admin/message_scanner.cc admin/network_requests.cc
          admin/run_changes.cc admin/run_requests.cc admin/saga_requests.cc admin/scan_cursor.cc
          admin/schedule_requests.cc admin/schema_requests.cc admin/state_requests.cc application/application.cc
          application/application_instances.cc application/application_registry.cc application/application_schema.cc
          application/call_telemetry.cc application/catalog_publisher.cc application/direct_dispatcher.cc
          application/dispatch_context.cc application/effective_settings.cc application/eligibility.cc
          application/instances.cc application/key_state_store.cc application/limiter.cc application/outcome_effects.cc
          application/outcome_handler.cc application/outcome_holds.cc application/queue_dispatcher.cc
          application/reply_writers.cc application/retry_policy.cc application/rollout.cc application/schema_gate.cc
          application/subscriptions.cc application/throttle_handler.cc application/turn_checks.cc
          application/undo_gate.cc application/workflow_dispatcher.cc application/workflow_outcomes.cc
          calls/completion_handler.cc calls/direct_calls.cc calls/direct_calls_streams.cc calls/ended_sagas.cc
          calls/history.cc calls/reply_store.cc calls/result_store.cc calls/result_waiters.cc calls/retention.cc
          calls/stream_checker.cc calls/undo_records.cc clients/canonical_encoder.cc clients/id_stream_owners.cc
          clients/idempotency.cc clients/intake.cc clients/sessions.cc common/authorizer.cc common/disk_budget.cc
          common/memory_budget.cc common/scheduler.cc effects.cc forwarding/link_sender.cc forwarding/reply_readers.cc
          forwarding/request_forwarder.cc forwarding/transit_queue.cc forwarding/transit_queues.cc node.cc
          outgoing_frames.cc protocol/client_protocol.cc protocol/feed_questions.cc protocol/link_receiver.cc
          protocol/peer_protocol.cc queue/debouncer.cc queue/entry_table.cc queue/fifo_loader.cc queue/fifo_scheduler.cc
          queue/fifo_table.cc queue/key_order.cc queue/key_placement.cc queue/message_locator.cc queue/payload_store.cc
          queue/queue.cc queue/queue_counters.cc queue/queue_keys.cc queue/queue_loader.cc queue/queue_storage.cc
          queue/queue_limits.cc
          queue/queue_suspension.cc queue/segment_compactor.cc routing/destination_warnings.cc routing/router.cc
          routing/router_event_room.cc routing/router_fan_out.cc
          routing/routes.cc routing/subscription_index.cc routing/topic_tree.cc
          routing/watches.cc schedules/run_log.cc schedules/run_sender.cc schedules/schedule_table.cc
          schedules/schedules.cc schedules/timetable.cc schedules/zone_cache.cc schema/schema_comparison.cc
          schema/schema_merge.cc schema/schema_scan.cc schema/schema_types.cc schema/type_changes.cc
          schema/stored_values.cc
          telemetry/failure_log.cc telemetry/method_stats.cc telemetry/trace_parent.cc telemetry/tracer.cc
          topology/adverts.cc topology/links.cc topology/network.cc topology/routing_table.cc
          topology/topology_config.cc workflows/ended_runs.cc workflows/run_context.cc workflows/run_control.cc
          workflows/run_gate.cc workflows/run_gate_starts.cc workflows/run_inputs.cc workflows/run_reader.cc
          workflows/run_table.cc workflows/step_set.cc workflows/step_stopper.cc workflows/turn_writer.cc
          workflows/turn_writer_endings.cc
  PRIVATE waybill::options_proto waybill::schema_limits
  PUBLIC waybill::calendar waybill::records absl::btree absl::flat_hash_map absl::inlined_vector)
target_compile_definitions(waybill_core PRIVATE WAYBILL_VERSION="${PROJECT_VERSION}")
target_sources(waybill_core PRIVATE application/call_telemetry.cc telemetry/failure_log.cc telemetry/method_stats.cc
                                    telemetry/trace_parent.cc telemetry/tracer.cc)
target_link_libraries(waybill_core PUBLIC absl::flat_hash_map)
target_sources(waybill_core PRIVATE application/reply_writers.cc calls/reply_store.cc forwarding/reply_readers.cc
                                    protocol/feed_questions.cc routing/watches.cc)
target_sources(waybill_core PRIVATE
  admin/schedule_requests.cc schedules/run_log.cc schedules/run_sender.cc schedules/schedule_table.cc
  schedules/schedules.cc schedules/timetable.cc schedules/zone_cache.cc)
target_link_libraries(waybill_core PUBLIC waybill::calendar)
target_sources(waybill_core PRIVATE
  admin/run_changes.cc admin/run_requests.cc application/turn_checks.cc application/workflow_dispatcher.cc
  application/workflow_outcomes.cc queue/queue_suspension.cc workflows/ended_runs.cc workflows/run_context.cc
  workflows/run_control.cc workflows/run_gate.cc workflows/run_gate_starts.cc workflows/run_inputs.cc
  workflows/run_reader.cc workflows/run_table.cc workflows/step_set.cc workflows/step_stopper.cc
  workflows/turn_writer.cc workflows/turn_writer_endings.cc)
target_sources(waybill_core PRIVATE calls/direct_calls_streams.cc calls/stream_checker.cc)
target_sources(waybill_core PRIVATE
  admin/application_totals.cc admin/node_questions.cc admin/partition_answers.cc admin/partition_pages.cc
  admin/partition_scope.cc admin/partition_status.cc
  admin/partition_redirects.cc admin/partition_requests.cc partitions/copied_records.cc
  partitions/holding_queue.cc partitions/part_writer.cc
  partitions/partition_calls.cc partitions/partition_context.cc partitions/partition_exporter.cc
  partitions/partition_importer.cc partitions/partition_map.cc partitions/partition_marks.cc
  partitions/partition_receiver.cc partitions/partition_router.cc partitions/partition_sender.cc
  partitions/partition_survey.cc partitions/partitioned_application.cc partitions/partitions.cc
  partitions/leaving_nodes.cc partitions/partition_flush.cc partitions/record_finder.cc
  partitions/partition_router_room.cc partitions/slow_handlers.cc partitions/subscription_check.cc
  partitions/state_sweeper.cc queue/queue_handover.cc routing/router_calls.cc routing/router_keys.cc
  routing/stranded_state.cc)
