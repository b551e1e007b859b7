#include "broker/server/broker.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <random>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/server/authenticator.h"
#include "broker/server/json_request_encoder.h"
#include "broker/server/local_transport.h"
#include "broker/server/runtime/runtime.h"
#include "broker/server/store_thread.h"
#include "rpc/client/gateway_api.h"
#include "rpc/transport/combined_transport.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/status.h"

namespace waybill::server {
namespace {

using std::chrono::milliseconds;

core::Now ReadMachineClocks() {
  const auto millis = [](auto time) {
    return std::chrono::duration_cast<milliseconds>(time.time_since_epoch()).count();
  };
  return {.wall = millis(std::chrono::system_clock::now()),
          .steady = millis(std::chrono::steady_clock::now())};
}

uint64_t RandomSeed() {
  std::random_device device;
  return (uint64_t{device()} << 32) | device();
}

// The loop and the store each need a core, and so do the programs that call.
int DefaultSocketThreads() {
  constexpr int kMaxThreads = 4;
  return std::clamp((static_cast<int>(std::thread::hardware_concurrency()) - 2) / 3, 0, kMaxThreads);
}

core::Settings WithRequestEncoder(core::Settings settings) {
  settings.request_encoder = NewJsonRequestEncoder();
  return settings;
}

// The loop thread, which owns the transports and the runtime.
class ThreadedBroker final : public Broker, private transport::Listener, private runtime::Shell {
 public:
  ThreadedBroker(const config::Config& config, BrokerEnv env)
      : node_(config.settings.node),
        clock_(env.clock ? std::move(env.clock) : ReadMachineClocks),
        log_(std::move(env.log)),
        on_commit_(std::move(env.on_commit)),
        on_spans_(std::move(env.on_spans)),
        waits_for_store_(env.waits_for_store),
        tls_(config.tls),
        heartbeat_timeout_(absl::ToChronoMilliseconds(config.heartbeat_timeout)),
        authenticator_(config),
        worker_(config.settings, std::move(env.open_store)),
        runtime_(WithRequestEncoder(config.settings), RandomSeed(), *this),
        transport_(transport::CombinedTransport::Create(
            *this, {.heartbeat_timeout = heartbeat_timeout_,
                    .tls = tls_,
                    .socket_threads = config.socket_threads.value_or(DefaultSocketThreads()),
                    .on_warning =
                        [this](const std::string& text) {
                          if (log_) log_(core::Severity::kWarning, text);
                        }})),
        waker_(transport_->waker()),
        has_accounts_(!config.settings.accounts.empty()) {
    RaiseFrameLimit(config.settings);
  }

  ~ThreadedBroker() override {
    if (!thread_.joinable()) return;
    UpdateAndWake([this] { stopping_ = true; });
    thread_.join();
  }

  absl::Status Open(const std::vector<std::string>& listen) {
    runtime::StoreJob job{.load = true};
    worker_.Do(job);
    if (!job.status.ok() && !(waits_for_store_ && absl::IsUnavailable(job.status))) return job.status;
    absl::StatusOr<std::vector<std::string>> bound = transport_->Listen(listen);
    if (!bound.ok()) return bound.status();
    addresses_ = *std::move(bound);
    runtime_.OnJobDone(std::move(job), clock_());
    // So that the first catalog is there when Start() returns.
    runtime_.Turn(clock_());
    thread_ = std::thread([this] { Run(); });
    return absl::OkStatus();
  }

  const std::vector<std::string>& addresses() const override { return addresses_; }

  absl::StatusOr<Client> Connect(const InProcessClient& client, ClientOptions options) override {
    options.broker = "this process";
    const auto connector = [this, account = client.account](transport::LocalConnection::Callbacks callbacks) {
      return local_.Open(account, std::move(callbacks));
    };
    return gateway_api::ConnectInProcess(client.application, std::move(options),
                                         {.connector = connector, .description = client.description});
  }

  std::unique_ptr<transport::LocalConnection> OpenLocalConnection(
      std::string account, transport::LocalConnection::Callbacks callbacks) override {
    return local_.Open(std::move(account), std::move(callbacks));
  }

  std::shared_ptr<const core::Catalog> catalog() const override {
    const std::scoped_lock lock(mutex_);
    return catalog_;
  }

  void WatchCatalog(std::function<void()> on_change) override {
    const std::scoped_lock lock(watcher_mutex_);
    on_catalog_ = std::move(on_change);
  }

  void SetPlainCallHandler(std::function<void(std::shared_ptr<transport::IncomingCall>)> take) override {
    transport_->SetPlainCallHandler(std::move(take));
  }

  absl::Status Reload(const core::Settings& settings) override {
    if (settings.node != node_) return absl::FailedPreconditionError("a node's name cannot change");
    const std::scoped_lock lock(mutex_);
    // An empty or cut-off file is valid too, and would make every caller an admin.
    if (has_accounts_ && settings.accounts.empty()) {
      return absl::FailedPreconditionError(
          "the new settings have no [[account]], which would let anyone in as an admin; to turn accounts "
          "off, "
          "restart the broker");
    }
    has_accounts_ = !settings.accounts.empty();
    new_settings_ = settings;
    waker_->Wake();
    return absl::OkStatus();
  }

  std::optional<core::Millis> AwaitIdle(absl::Duration timeout) override {
    UpdateAndWake([this] { idle_wanted_ = true; });
    std::unique_lock lock(mutex_);
    if (!idle_.wait_for(lock, absl::ToChronoMilliseconds(timeout), [this] { return !idle_wanted_; }))
      return std::nullopt;
    return next_timer_;
  }

 private:
  // Runs `update` under the mutex, and makes the loop look at what it changed.
  template <typename Update>
  void UpdateAndWake(Update update) {
    {
      const std::scoped_lock lock(mutex_);
      update();
    }
    waker_->Wake();
  }

  void RaiseFrameLimit(const core::Settings& settings) {
    // Clients go by the limit of their handshake, so a lowered one holds for messages and not for frames.
    max_frame_bytes_ =
        std::max<size_t>(max_frame_bytes_, settings.max_message_bytes + wire::kFrameSlackBytes);
    transport_->SetMaxFrameBytes(max_frame_bytes_);
  }

  void Run() {
    pthread_setname_np(pthread_self(), "wb-loop");
    while (true) {
      std::unique_lock lock(mutex_);
      const bool stopping = stopping_;
      const bool idle_wanted = idle_wanted_;
      std::optional<core::Settings> settings = std::exchange(new_settings_, std::nullopt);
      lock.unlock();

      const core::Now now = clock_();
      if (settings) {
        RaiseFrameLimit(*settings);
        authenticator_.OnSettingsChanged(*settings);
        runtime_.Reload(WithRequestEncoder(*std::move(settings)), now);
      }
      if (store_.TakeCommitted()) runtime_.OnCommitted();
      if (std::optional<runtime::StoreJob> job = store_.TakeDone()) {
        if (job->commit_time && on_commit_) on_commit_(absl::FromChrono(*job->commit_time));
        runtime_.OnJobDone(*std::move(job), now);
      }
      // Callers can then work while the loop takes its turn.
      transport_->Flush();
      const bool backed_up = runtime_.is_backed_up();
      if (!stopping && !backed_up) ReadLocalConnections(now);
      const core::Millis wait = runtime_.Turn(now, /*flush=*/stopping || idle_wanted);
      if (stopping && runtime_.is_flushed()) return;
      if (idle_wanted && runtime_.is_idle() && runtime_.TimeToNextTimer() > 0) ReportIdle();
      transport_->PauseReading(stopping || runtime_.is_backed_up());
      // Local events that were left unread will not wake the loop again.
      transport_->Poll(milliseconds(backed_up && !runtime_.is_backed_up() ? 0 : wait), nullptr);
    }
  }

  void ReadLocalConnections(core::Now now) {
    for (LocalTransport::Event& event : local_.TakeEvents()) {
      if (event.frame) {
        runtime_.OnFrame(event.connection, *event.frame, now);
      } else {
        runtime_.OnClosed(event.connection, absl::UnavailableError("the connection was closed"), now);
      }
    }
  }

  void ReportIdle() {
    const std::scoped_lock lock(mutex_);
    idle_wanted_ = false;
    next_timer_ = runtime_.TimeToNextTimer();
    idle_.notify_all();
  }

  // An accepted stream's id is its connection's too.
  core::ConnectionId ConnectionOf(transport::StreamId stream) const {
    const auto dialled = connections_.find(stream);
    return dialled == connections_.end() ? stream : dialled->second;
  }
  transport::StreamId StreamOf(core::ConnectionId connection) const {
    const auto dialled = streams_.find(connection);
    return dialled == streams_.end() ? connection : dialled->second;
  }

  void OnFrame(transport::StreamId stream, wire::Frame& frame) override {
    if (frame.has_hello() || frame.has_link_hello()) {
      if (const absl::Status authenticated =
              authenticator_.Authenticate(frame, transport_->CertifiedName(stream));
          !authenticated.ok())
        return Reject(stream, authenticated);
    }
    runtime_.OnFrame(ConnectionOf(stream), frame, clock_());
  }
  void Reject(transport::StreamId stream, const absl::Status& why) {
    Log({core::Severity::kWarning, "closed a connection: " + std::string(why.message())});
    wire::OutgoingFrame frame;
    *frame.fields.mutable_goodbye()->mutable_error() = wire::Encode(why, wire::DID_NOT_RUN);
    transport_->Send(stream, std::move(frame));
    transport_->Close(stream);
    runtime_.OnClosed(ConnectionOf(stream), why, clock_());
  }
  void OnClosed(transport::StreamId stream, const absl::Status& why) override {
    const core::ConnectionId connection = ConnectionOf(stream);
    connections_.erase(stream);
    streams_.erase(connection);
    runtime_.OnClosed(connection, why, clock_());
  }

  void Dial(core::ConnectionId connection, const std::string& address) override {
    const transport::StreamId stream = transport::NewStreamId();
    transport::Target target =
        transport::TargetOfAttempt(address, dial_attempts_[address]++, heartbeat_timeout_);
    target.tls = tls_;
    transport_->Dial(stream, target);
    connections_[stream] = connection;
    streams_[connection] = stream;
  }
  void Send(core::ConnectionId connection, wire::OutgoingFrame&& frame) override {
    if (LocalTransport::IsLocal(connection)) return local_.Send(connection, std::move(frame));
    transport_->Send(StreamOf(connection), std::move(frame));
  }
  void Close(core::ConnectionId connection) override {
    if (LocalTransport::IsLocal(connection)) return local_.Close(connection);
    transport_->Close(StreamOf(connection));
  }
  void Submit(runtime::StoreJob job) override { store_.Submit(std::move(job)); }
  void Log(const core::Notice& notice) override {
    if (log_) log_(notice.severity, notice.text);
  }
  void OnSpans(std::vector<core::Span>&& spans) override {
    if (on_spans_) on_spans_(std::move(spans));
  }
  void OnCatalog(const std::shared_ptr<const core::Catalog>& catalog) override {
    {
      const std::scoped_lock lock(mutex_);
      catalog_ = catalog;
    }
    const std::scoped_lock lock(watcher_mutex_);
    if (on_catalog_) on_catalog_();
  }

  const std::string node_;
  const std::function<core::Now()> clock_;
  const std::function<void(core::Severity, const std::string&)> log_;
  const std::function<void(absl::Duration)> on_commit_;
  const std::function<void(std::vector<core::Span>&&)> on_spans_;
  const bool waits_for_store_;
  const TlsOptions tls_;
  const milliseconds heartbeat_timeout_;
  Authenticator authenticator_;
  std::vector<std::string> addresses_;
  runtime::StoreWorker worker_;
  runtime::Runtime runtime_;
  const std::unique_ptr<transport::CombinedTransport> transport_;
  const std::shared_ptr<transport::Waker> waker_;
  LocalTransport local_{waker_};
  size_t max_frame_bytes_ = 0;
  // The stream of each connection that the node has dialled, and the reverse.
  std::map<transport::StreamId, core::ConnectionId> connections_;
  std::map<core::ConnectionId, transport::StreamId> streams_;
  std::map<std::string, size_t> dial_attempts_;
  StoreThread store_{worker_, waker_};

  // Guards what the loop shares with other threads.
  mutable std::mutex mutex_;
  std::condition_variable idle_;
  bool stopping_ = false;
  bool idle_wanted_ = false;
  core::Millis next_timer_ = core::kNever;
  bool has_accounts_;
  std::optional<core::Settings> new_settings_;
  std::shared_ptr<const core::Catalog> catalog_;

  std::mutex watcher_mutex_;
  std::function<void()> on_catalog_;

  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Broker>> Broker::Start(const config::Config& config, BrokerEnv env) {
  try {
    auto broker = std::make_unique<ThreadedBroker>(config, std::move(env));
    if (absl::Status opened = broker->Open(config.listen); !opened.ok()) return opened;
    return broker;
  } catch (const std::system_error& error) {
    return absl::ResourceExhaustedError(absl::StrCat("cannot start the broker's threads: ", error.what()));
  }
}

}  // namespace waybill::server
