waybill_library(wire
  SOURCES wire/address.cc wire/admin_requests.cc wire/flow.cc wire/framing.cc wire/lane_mark.cc wire/limits.cc
          wire/message_id.cc wire/names.cc wire/reply_cursor.cc wire/schema_findings.cc wire/settings_checks.cc
          wire/settings_update.cc wire/status.cc wire/topics.cc wire/units.cc
  PUBLIC waybill::wire_proto absl::cord absl::status absl::statusor absl::strings absl::time)
target_include_directories(waybill_wire PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

waybill_library(transport
  SOURCES transport/acceptor.cc transport/combined_transport.cc transport/framed/frame_codec.cc
          transport/framed/poller.cc transport/framed/socket_address.cc transport/framed/socket_stream.cc
          transport/framed/socket_transport.cc transport/grpc/accepted_call.cc transport/grpc/grpc_server.cc
          transport/grpc/grpc_transport.cc transport/grpc/heartbeat_monitor.cc transport/grpc/stream.cc
          transport/incoming_call.cc transport/listening_socket.cc transport/target.cc transport/tls.cc
          transport/transport.cc transport/transport_thread.cc
  PUBLIC waybill::wire
  PRIVATE absl::cleanup absl::flat_hash_map absl::synchronization gRPC::grpc++)

# The proxies and skeletons of the built-in services.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/waybill/builtin.waybill.cc ${generated}/waybill/builtin.waybill.h
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/protos --plugin=$<TARGET_FILE:protoc-gen-waybill>
          --waybill_out ${generated} waybill/builtin.proto
  DEPENDS ${PROJECT_SOURCE_DIR}/protos/waybill/builtin.proto protoc-gen-waybill
  COMMENT "Generating the built-in services"
  VERBATIM)

# Each folder includes only those listed before it.
waybill_library(client
  SOURCES application/service_application.cc application/service_main.cc application/transactional_router.cc
          client/admin.cc client/admin_dead_letters.cc client/admin_partitions.cc client/admin_runs.cc
          client/admin_sagas.cc client/admin_trace.cc
          client/broker_stream.cc client/call.cc client/call_state.cc client/callback_runner.cc client/caller.cc
          client/channel.cc client/channel_streams.cc client/client.cc client/connection.cc client/dial_policy.cc
          client/direct_calls.cc client/direct_stream.cc client/fake_stream.cc client/gateway_api.cc client/io_thread.cc
          client/queued_calls.cc client/schedules.cc client/schema_check.cc client/stored_replies.cc client/watch.cc
          common/async_questions.cc common/control_requests.cc common/encoding.cc common/spinning_condition.cc
          common/stream.cc common/stream_pipe.cc common/stream_table.cc common/to_wire.cc host/context.cc
          host/delivery_queue.cc host/host.cc host/invocation.cc host/invocation_effects.cc host/method_table.cc
          host/responder.cc host/run_cache.cc host/saga_phases.cc host/saga_step.cc host/service.cc
          host/stored_reply_writer.cc host/stream_handlers.cc host/undo_matching.cc host/workflow_host.cc
          workflow/command_log.cc workflow/operation.cc workflow/run_sender.cc workflow/step_table.cc
          workflow/workflow.cc workflow/workflow_run.cc ${generated}/waybill/builtin.waybill.cc
  PUBLIC waybill::options_proto waybill::wire
  PRIVATE absl::btree absl::cleanup absl::flat_hash_map absl::inlined_vector absl::random_random Threads::Threads waybill::transport)
set_property(SOURCE ${generated}/waybill/builtin.waybill.cc PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
# options.pb.h declares waybill::service and waybill::method, which other files use as the names of parameters.
set_property(SOURCE client/schema_check.cc PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(waybill_client SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
