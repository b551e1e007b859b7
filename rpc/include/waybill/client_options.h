#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/time/time.h"

namespace waybill {

class Interceptor;

// How often and when a queued message is tried again. A field left at zero keeps the wider default:
// 20 attempts, with pauses that double from 1 s to 5 min. The broker's own settings come first.
struct RetryPolicy {
  static constexpr int64_t kUnlimited = -1;

  int64_t attempts = 0;
  absl::Duration first = absl::ZeroDuration();
  absl::Duration max = absl::ZeroDuration();
};

// Paths of PEM files, which are read again for each connection. With an authority, the client speaks TLS to
// every broker but one on a Unix socket.
struct TlsOptions {
  // Has signed the broker's certificate. By default $WAYBILL_CA.
  std::string authority{};
  // Prove the client's account, in place of a token. By default $WAYBILL_CERT and $WAYBILL_KEY.
  std::string certificate{};
  std::string key{};
};

struct ClientOptions {
  // HOST:PORT or unix:PATH; for a node with a standby, several with commas between. By default
  // $WAYBILL_BROKER, or else 127.0.0.1:10905.
  std::string broker{};
  // Proves the client's account, where the broker has accounts. By default $WAYBILL_TOKEN.
  std::string token{};
  TlsOptions tls{};
  // How long Connect() keeps trying. With several addresses and this default, it tries for `timeout`.
  absl::Duration connect_timeout = absl::Seconds(5);
  // The default of CallOptions::timeout.
  absl::Duration timeout = absl::Seconds(30);
  // Without it, a lost connection fails every call under way and closes the client.
  bool reconnect = true;
  // Starts out as after SetSendOnly(true).
  bool send_only = false;
  // For each destination, the most that may wait in this process for the broker's OK. Past it a send
  // blocks, even an asynchronous one, and fails with RESOURCE_EXHAUSTED after its timeout.
  size_t max_pending_messages = 65'536;
  size_t max_pending_bytes = size_t{64} << 20;
  std::vector<std::shared_ptr<Interceptor>> interceptors{};

  // The rest concerns receiving.

  // How many handlers run at once. With 1, unkeyed messages also run in order.
  int concurrency = 1;
  // The most queued messages held at once, started or not. Within it the client takes only what it can
  // start soon, and gives back what waits too long, so that instances share work fairly.
  int prefetch = 1024;
  RetryPolicy retry{};
  // A handler that runs longer fails its attempt with DEADLINE_EXCEEDED, and its context is cancelled.
  absl::Duration handler_timeout = absl::InfiniteDuration();

  // These concern speed.

  // Runs handlers and OnDone callbacks on an I/O thread, which saves a switch of threads for each. They must
  // be quick: while one runs, this client and other inline ones read nothing, and `handler_timeout` cannot
  // stop it. Whatever would wait for a broker fails there with FAILED_PRECONDITION, though a message that a
  // blocking call has started may still arrive. It needs a `concurrency` of 1.
  bool run_inline = false;
  // Without TLS a client first tries a framed socket, which is faster, and falls back to gRPC by itself.
  // This, or WAYBILL_TRANSPORT=grpc, leaves that try out.
  bool grpc_only = false;

  // Is told once of each warning from the broker, such as that a destination looks mistyped. It runs on an
  // I/O thread, so it must be quick and must not throw. By default a warning goes to standard error.
  std::function<void(const std::string&)> on_warning{};

  // About how much memory an instance spends on keeping workflows' coroutines between their turns. A run that
  // is not kept is replayed from its journal.
  size_t workflow_cache_bytes = size_t{64} << 20;

  // How many streaming calls this instance handles at once. Each runs on a thread of its own, beside the
  // `concurrency` others. One more goes to another instance, or fails with RESOURCE_EXHAUSTED.
  int max_streams = 256;
};

}  // namespace waybill
