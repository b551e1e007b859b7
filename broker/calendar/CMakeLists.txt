waybill_library(calendar
  SOURCES cron.cc schedule_checks.cc zones.cc
  PUBLIC waybill::wire)
