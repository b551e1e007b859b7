waybill_generate(torture_api PROTOS ledger.proto)
waybill_program(torture_node SOURCES node_main.cc LIBRARIES waybill::serving)
waybill_program(torture_service SOURCES service_main.cc LIBRARIES absl::random_random torture_api)
waybill_program(torture
  SOURCES backup_workload.cc cluster.cc credentials.cc driver.cc endpoint_server.cc faults.cc
          feature_workloads.cc main.cc node.cc private_mounts.cc workloads.cc
  LIBRARIES absl::cleanup absl::random_random torture_api waybill::plain_client waybill::test_servers
            waybill::test_support)
target_compile_definitions(torture PRIVATE WAYBILL_ENDPOINT_SERVER="${CMAKE_CURRENT_SOURCE_DIR}/endpoint_server.py")
target_compile_options(torture PRIVATE -O0)
add_dependencies(torture torture_node torture_service waybill)
