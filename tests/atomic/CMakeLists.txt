waybill_generate(atomic_probe_api PROTOS probe.proto)
waybill_program(atomic_worker SOURCES worker_main.cc LIBRARIES absl::random_random waybill::orders_sample)
waybill_program(router_bench SOURCES router_bench.cc LIBRARIES absl::str_format waybill::client)

waybill_test(atomic_test
  SOURCES context_test.cc encoding_test.cc event_test.cc fixture.cc process_test.cc router_test.cc saga_test.cc
          state_type_test.cc undo_matching_test.cc undo_test.cc
  LIBRARIES atomic_probe_api orders_api waybill::memory_store waybill::server waybill::test_support
            waybill::testing)
target_compile_definitions(atomic_test PRIVATE WAYBILL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(atomic_test atomic_worker log_router order_service waybill)
