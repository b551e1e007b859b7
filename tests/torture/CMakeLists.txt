waybill_generate(torture_api PROTOS ledger.proto)
waybill_program(torture_node SOURCES node_main.cc LIBRARIES waybill::serving)
waybill_program(torture_service SOURCES service_main.cc LIBRARIES absl::random_random torture_api)
waybill_program(torture
  SOURCES exercises.cc faults.cc main.cc plant.cc
  LIBRARIES absl::random_random torture_api waybill::plain_client waybill::test_support)
target_compile_options(torture PRIVATE -O0)
add_dependencies(torture torture_node torture_service)
