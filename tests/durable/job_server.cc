#include "tests/durable/job_service.h"
#include "waybill/service_application.h"

int main(int argc, char** argv) {
  waybill::durable_test::JobService jobs;
  return waybill::ServiceApplication("Jobs").Add(jobs).Run(argc, argv);
}
