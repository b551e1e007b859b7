waybill_program(capacity_bench
  SOURCES capacity.cc capacity_rows.cc capacity_schedules.cc incident_rows.cc measured_broker.cc trial.cc usage_monitor.cc
          row_runner.cc
  LIBRARIES absl::cleanup absl::str_format waybill::client waybill::test_support)
waybill_program(shapes_bench
  SOURCES shapes.cc trial.cc ../security/vault.cc
  LIBRARIES absl::str_format waybill::client waybill::test_support)
add_dependencies(capacity_bench waybill)
add_dependencies(shapes_bench waybill)

add_subdirectory(partitions)
add_subdirectory(peers)
add_subdirectory(streams)
add_subdirectory(workflows)
