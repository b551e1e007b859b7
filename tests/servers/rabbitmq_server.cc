#include "tests/servers/rabbitmq_server.h"

#include <cstdlib>
#include <stdexcept>

#include "absl/strings/substitute.h"
#include "tests/support/eventually.h"

namespace waybill::test_support {
namespace {

constexpr std::chrono::seconds kStartTimeout{240};

constexpr const char* kSettings = R"([{rabbit, [
  {tcp_listeners, [{"127.0.0.1", $1}]},
  {ssl_listeners, [{"127.0.0.1", $2}]},
  {ssl_options, [{certfile, "$0/server.pem"}, {keyfile, "$0/server.key"}]},
  {max_message_size, $3},
  {load_definitions, "$0/definitions.json"}]}].
)";

constexpr const char* kServerDefinitions = R"({
  "users": [{"name": "$0", "password": "$1", "tags": ""}],
  "vhosts": [{"name": "/", "metadata": $4}, {"name": "$2", "metadata": $4}],
  "permissions": [{"user": "$0", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"},
                  {"user": "$0", "vhost": "$2", "configure": ".*", "write": ".*", "read": ".*"}],
  $3})";

// Empty for Debian's.
std::string RabbitMqPrefix() {
  const char* prefix = std::getenv("WAYBILL_TEST_RABBITMQ");  // NOLINT(concurrency-mt-unsafe): only read
  return prefix == nullptr ? "" : prefix;
}

// Unlike the wrappers on the PATH, these scripts do not change to the system's user and folders.
std::string RabbitMqScript(const std::string& name) {
  return RabbitMqPrefix().empty() ? "/usr/lib/rabbitmq/bin/" + name
                                  : RabbitMqPrefix() + "/lib/rabbitmq/sbin/" + name;
}

std::string NumberOf(const LoopbackPort& port) { return port.address().substr(port.address().find(':') + 1); }

bool Listens(const LoopbackPort& port) { return ConnectToLoopback(port.address()).get() >= 0; }

}  // namespace

std::string WriteCertificate(const ScratchFolder& folder, const std::string& name) {
  const Finished made =
      RunToEnd({"/usr/bin/openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                "-nodes", "-subj", "/CN=" + name, "-addext", "subjectAltName=IP:127.0.0.1", "-out",
                name + ".pem", "-keyout", name + ".key"},
               "", {.directory = folder.path()});
  if (made.exit_code != 0) throw std::runtime_error("openssl failed:\n" + made.err);
  return folder.PathOf(name + ".pem");
}

RabbitMqServer::RabbitMqServer(const std::string& definitions)
    : epmd_({"/usr/bin/epmd", "-address", "127.0.0.1", "-port", NumberOf(epmd_port_)}) {
  WriteCertificate(folder_, "server");
  WriteSettings(definitions);
  if (!Eventually([this] { return Listens(epmd_port_); }))
    throw std::runtime_error("epmd has not started:\n" + epmd_.err());
  Start();
}

void RabbitMqServer::WriteSettings(const std::string& definitions) const {
  folder_.Write("rabbitmq.config",
                absl::Substitute(kSettings, folder_.path(), port(), tls_port(), kMaxMessageBytes));
  folder_.Write("definitions.json",
                absl::Substitute(kServerDefinitions, kUser, kPassword, kVirtualHost, definitions,
                                 RabbitMqPrefix().empty() ? "{}" : R"({"default_queue_type": "quorum"})"));
  folder_.Write("enabled_plugins", "[].\n");
}

ProcessOptions RabbitMqServer::Environment() const {
  return {.directory = folder_.path(),
          .environment = {
              {"HOME", folder_.path()},
              {"PATH", RabbitMqPrefix() + "/bin:/usr/bin"},
              {"ERL_EPMD_ADDRESS", "127.0.0.1"},
              {"ERL_EPMD_PORT", NumberOf(epmd_port_)},
              // Also for the short-lived nodes that it starts.
              {"ERL_AFLAGS", "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"},
              // With this the script becomes the server, so that a signal reaches that.
              {"RUNNING_UNDER_SYSTEMD", "true"},
              {"RABBITMQ_NODENAME", "rabbit@localhost"},
              {"RABBITMQ_DIST_PORT", NumberOf(distribution_port_)},
              {"RABBITMQ_SCHEDULER_BIND_TYPE", "u"},
              {"RABBITMQ_CONF_ENV_FILE", folder_.PathOf("no-environment")},
              {"RABBITMQ_ADVANCED_CONFIG_FILE", folder_.PathOf("no-advanced.config")},
              {"RABBITMQ_CONFIG_FILE", folder_.PathOf("rabbitmq.config")},
              {"RABBITMQ_CONFIG_FILES", folder_.PathOf("no-more-settings")},
              {"RABBITMQ_ENABLED_PLUGINS_FILE", folder_.PathOf("enabled_plugins")},
              {"RABBITMQ_MNESIA_BASE", folder_.PathOf("data")},
              {"RABBITMQ_LOG_BASE", folder_.PathOf("log")},
              {"RABBITMQ_LOGS", "-"},
          }};
}

void RabbitMqServer::Start() {
  process_.emplace(std::vector<std::string>{RabbitMqScript("rabbitmq-server")}, Environment());
  const auto listens = [this] { return Listens(port_) && Listens(tls_port_); };
  if (!Eventually([&] { return !process_->running() || listens(); }, kStartTimeout) || !process_->running())
    throw std::runtime_error("RabbitMQ has not started:\n" + process_->out() + process_->err());
}

std::string RabbitMqServer::Control(const std::vector<std::string>& arguments) const {
  std::vector<std::string> command{RabbitMqScript("rabbitmqctl")};
  command.insert(command.end(), arguments.begin(), arguments.end());
  const Finished finished = RunToEnd(command, "", Environment());
  if (finished.exit_code != 0)
    throw std::runtime_error("rabbitmqctl failed:\n" + finished.out + finished.err);
  return finished.out;
}

int RabbitMqServer::port() const { return std::stoi(NumberOf(port_)); }

int RabbitMqServer::tls_port() const { return std::stoi(NumberOf(tls_port_)); }

}  // namespace waybill::test_support
