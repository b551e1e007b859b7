#include "tests/shipping/sites.h"

#include <csignal>
#include <vector>

#include "absl/strings/str_cat.h"

namespace waybill::shipping_test {
namespace {

std::string ApplicationTable(const char* name, const char* node) {
  return absl::StrCat("[[application]]\nname = '", name, "'\nnodes = ['", node,
                      "']\nretry = { first = '10ms', max = '100ms' }\n");
}

std::string ApplicationTables() {
  return ApplicationTable("Shipping", "shop") + ApplicationTable("Stock", "depot") +
         ApplicationTable("Carrier", "depot");
}

}  // namespace

Sites::Sites()
    : depot_("broker.node = 'depot'\n[[node]]\nname = 'shop'\nlinks = ['depot']\n" + ApplicationTables()),
      shop_(absl::StrCat("broker.node = 'shop'\n[[node]]\nname = 'depot'\nlinks = ['shop']\naddress = '",
                         relay_.address(), "'\n", ApplicationTables())) {
  for (ServiceProcess& service : services_) Start(service);
}

void Sites::Start(ServiceProcess& service) const {
  test_support::ProcessOptions options =
      (service.application == "Shipping" ? shop_ : depot_).process_options();
  options.environment["RELEASE"] = service.release;
  service.process = std::make_unique<test_support::Process>(
      std::vector<std::string>{test_support::ProgramPath("shipping_service"), service.application,
                               "--concurrency", "4"},
      options);
  service.process->AwaitLine("serving");
}

void Sites::Crash(size_t process) {
  if (process < services_.size()) {
    services_[process].process->Signal(SIGKILL);
    services_[process].process->Wait();
    return Start(services_[process]);
  }
  test_support::BrokerProcess& broker = process == services_.size() ? shop_ : depot_;
  broker.Kill();
  broker.Start();
}

void Sites::Deploy(size_t instance, const std::string& release) {
  ServiceProcess& service = services_.at(instance);
  service.process->Signal(SIGTERM);
  service.process->Wait();
  service.release = release;
  Start(service);
}

void Sites::SetLinkDown(bool is_down) {
  relay_.SetRefusing(is_down);
  if (is_down) relay_.Cut();
}

}  // namespace waybill::shipping_test
