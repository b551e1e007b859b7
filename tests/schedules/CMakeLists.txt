waybill_generate(jobs_api PROTOS jobs.proto)

waybill_test(schedules_test
  SOURCES cron_test.cc file_test.cc firing_test.cc process_test.cc requests_test.cc
  LIBRARIES jobs_api waybill::calendar waybill::config waybill::test_support waybill::testing)
add_dependencies(schedules_test waybill)
