waybill_program(partition_bench
  SOURCES counting_nodes.cc main.cc ../trial.cc
  LIBRARIES absl::str_format waybill::client waybill::test_support)
add_dependencies(partition_bench waybill)
