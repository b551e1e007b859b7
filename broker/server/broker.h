#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/config/config.h"
#include "broker/core/catalog.h"
#include "broker/core/notice.h"
#include "broker/core/now.h"
#include "broker/core/span.h"
#include "broker/storage/store/store.h"
#include "rpc/transport/local_connection.h"
#include "waybill/client.h"

namespace waybill::transport {
class IncomingCall;
}  // namespace waybill::transport

namespace waybill::server {

// What the program around a broker supplies.
struct BrokerEnv {
  // Called at the start, and again after a commit has failed.
  std::function<absl::StatusOr<std::unique_ptr<store::Store>>()> open_store{};
  // By default, the machine's clocks.
  std::function<core::Now()> clock{};
  // Takes one line of the log. It is called from the broker's threads.
  std::function<void(core::Severity, const std::string&)> log{};
  // Takes the duration of each commit. It is called on the loop's thread.
  std::function<void(absl::Duration)> on_commit{};
  // Makes the broker start even if the store is UNAVAILABLE, and serve once that has opened.
  bool waits_for_store = false;
  // Takes the spans that the node has made. It is called on the loop's thread, and must not block.
  std::function<void(std::vector<core::Span>&&)> on_spans{};
};

// A client within the broker's process.
struct InProcessClient {
  std::string application{};
  // The client acts as this account without authentication.
  std::string account = core::kOwnAccount;
  // Shown in the list of instances, if the client becomes one.
  std::string description{};
};

// A running broker: its listeners, its loop thread and its store thread. Thread-safe.
class Broker {
 public:
  // Returns once the store is loaded and clients can connect.
  static absl::StatusOr<std::unique_ptr<Broker>> Start(const config::Config& config, BrokerEnv env);

  // Commits what is pending, ends every connection and closes the store.
  virtual ~Broker() = default;

  // Where it listens, with each port 0 replaced by the port it got.
  virtual const std::vector<std::string>& addresses() const = 0;

  // Blocks until the client is connected. It must be closed before the broker is destroyed.
  virtual absl::StatusOr<Client> Connect(const InProcessClient& client, ClientOptions options = {}) = 0;
  // Does not block. The connection acts as `account` without authentication, and must be destroyed before the
  // broker is.
  virtual std::unique_ptr<transport::LocalConnection> OpenLocalConnection(
      std::string account, transport::LocalConnection::Callbacks callbacks) = 0;

  // Null while the store is not open: the broker is a standby, or its store has failed.
  virtual std::shared_ptr<const core::Catalog> catalog() const = 0;

  // Each of these keeps one callback, which runs on one of the broker's threads and must not block or call
  // them. Once one returns, the callback that it has replaced is not running.
  virtual void WatchCatalog(std::function<void()> on_change) = 0;
  virtual void SetPlainCallHandler(std::function<void(std::shared_ptr<transport::IncomingCall>)> take) = 0;

  // Applies new settings. It refuses, and keeps the old ones, if the node's name would change or accounts
  // would be turned off.
  virtual absl::Status Reload(const core::Settings& settings) = 0;

  // Waits until nothing is left to do at the clock's present time: every write is committed, every due
  // timer has fired, and every delivery has its outcome. Returns how long it is until the next timer,
  // or nothing if the wait took longer than `timeout`.
  virtual std::optional<core::Millis> AwaitIdle(absl::Duration timeout) = 0;
};

}  // namespace waybill::server
