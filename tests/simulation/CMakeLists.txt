waybill_library(simulation
  SOURCES call.cc client.cc cluster.cc disk.cc disk_checks.cc machine.cc model.cc scenario.cc sender.cc
          worker.cc workload.cc world.cc flow_checks.cc
  PUBLIC waybill::memory_store waybill::runtime)
waybill_program(simulate SOURCES simulate.cc LIBRARIES waybill::simulation)
waybill_test(simulation_test SOURCES event_backlog_test.cc simulation_test.cc LIBRARIES waybill::simulation)
waybill_test(simulated_streams_test SOURCES stream_ends.cc streams_test.cc LIBRARIES waybill::simulation)
add_test(NAME Mutations.PatternsMatch COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/mutations.sh --check)
waybill_test(simulated_schedules_test SOURCES schedule_scenario.cc schedules_test.cc LIBRARIES waybill::simulation)
waybill_test(simulated_workflows_test
  SOURCES missed_results_test.cc run_control_test.cc run_fixture.cc run_limits_test.cc
          run_old_node_test.cc run_repair_test.cc run_schema_test.cc run_signals_test.cc run_turns_test.cc
          workflow_clients.cc workflow_program.cc workflow_scenario.cc workflows_test.cc
  LIBRARIES waybill::options_proto waybill::repair waybill::rocksdb_store waybill::simulation waybill::test_support)
waybill_test(simulated_feeds_test SOURCES feed_clients.cc feeds_test.cc LIBRARIES waybill::simulation)
waybill_test(simulated_partitions_test
  SOURCES partition_clients.cc partition_faults_test.cc partition_handlers_test.cc partition_network.cc
          partition_access_test.cc partition_admin_test.cc partition_pause_test.cc partition_recovery_test.cc
          partition_limits_test.cc partitions_test.cc workflow_clients.cc workflow_program.cc workflow_scenario.cc
  LIBRARIES waybill::repair waybill::rocksdb_store waybill::simulation waybill::test_support)
