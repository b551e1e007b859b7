waybill_program(capacity_bench SOURCES capacity.cc trial.cc LIBRARIES waybill::client waybill::test_support)
waybill_program(shapes_bench
  SOURCES shapes.cc trial.cc ../security/vault.cc
  LIBRARIES absl::str_format waybill::client waybill::test_support)
add_dependencies(capacity_bench waybill)
add_dependencies(shapes_bench waybill)

add_subdirectory(peers)
