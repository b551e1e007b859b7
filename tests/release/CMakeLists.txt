waybill_generate(upgrade_counter_api PROTOS counter.proto)
waybill_program(upgrade_counter SOURCES counter.cc LIBRARIES upgrade_counter_api)
target_compile_options(upgrade_counter PRIVATE -O0)

