waybill_generate(workflow_bench_api PROTOS workflows.proto)
waybill_program(workflow_bench_service SOURCES service.cc LIBRARIES workflow_bench_api)
waybill_program(workflow_bench
  SOURCES main.cc request_load.cc rows.cc ../peers/servers.cc ../row_runner.cc ../trial.cc ../usage_monitor.cc
  LIBRARIES absl::str_format waybill::test_servers workflow_bench_api)
add_dependencies(workflow_bench waybill workflow_bench_service)
