waybill_program(capacity_bench SOURCES capacity.cc trial.cc LIBRARIES waybill::client waybill::test_support)
add_dependencies(capacity_bench waybill)
