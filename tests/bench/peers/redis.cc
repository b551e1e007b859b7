// Redis Streams: pipelined XADDs, and a consumer group that reads and acknowledges in batches.
#include <hiredis/hiredis.h>

#include <memory>

#include "tests/bench/peers/peer.h"

namespace waybill::peers {
namespace {

class Redis {
 public:
  using Reply = std::unique_ptr<redisReply, void (*)(void*)>;

  explicit Redis(int port) : context_(redisConnect("127.0.0.1", port), redisFree) {
    Require(context_->err == 0, context_->errstr);
  }

  // It leaves with the next Await().
  void Queue(const std::vector<std::string_view>& command) {
    std::vector<const char*> words;
    std::vector<size_t> sizes;
    for (const std::string_view word : command) {
      words.push_back(word.data());  // NOLINT(bugprone-suspicious-stringview-data-usage): with its size
      sizes.push_back(word.size());
    }
    redisAppendCommandArgv(context_.get(), static_cast<int>(words.size()), words.data(), sizes.data());
  }

  Reply Await() { return Take(redisGetReply); }
  // Null unless one has arrived.
  Reply Poll() { return Take(redisGetReplyFromReader); }

 private:
  Reply Take(int (*get)(redisContext*, void**)) {
    void* taken = nullptr;
    Require(get(context_.get(), &taken) == REDIS_OK, context_->errstr);
    Reply reply(static_cast<redisReply*>(taken), freeReplyObject);
    if (reply) Require(reply->type != REDIS_REPLY_ERROR, reply->str);
    return reply;
  }

  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
};

void ServeRedis(const Workload& workload, const std::function<void()>& ready) {
  Redis redis(workload.port);
  const std::vector<std::string_view> read = {"XREADGROUP", "GROUP", "service", "one",   "COUNT", "1024",
                                              "BLOCK",      "0",     "STREAMS", "calls", ">"};
  redis.Queue({"DEL", "calls"});
  redis.Queue({"XGROUP", "CREATE", "calls", "service", "$", "MKSTREAM"});
  redis.Await();
  redis.Await();
  ready();
  redis.Queue(read);
  for (int64_t handled = 0; handled < workload.calls;) {
    const Redis::Reply streams = redis.Await();
    const redisReply& entries = *streams->element[0]->element[1];
    std::vector<std::string_view> acknowledge = {"XACK", "calls", "service"};
    for (size_t i = 0; i < entries.elements; ++i)
      acknowledge.emplace_back(entries.element[i]->element[0]->str);
    handled += static_cast<int64_t>(entries.elements);
    redis.Queue(acknowledge);
    redis.Queue(read);
    redis.Await();
  }
}

void CallRedis(const Workload& workload, Meter& meter) {
  Redis redis(workload.port);
  while (!meter.done()) {
    while (meter.may_start()) redis.Queue({"XADD", "calls", "*", "p", meter.Start()});
    for (Redis::Reply reply = redis.Await(); reply; reply = redis.Poll()) meter.Finish(meter.finished());
  }
}

}  // namespace

Peer RedisStreams() { return {ServeRedis, CallRedis}; }

}  // namespace waybill::peers
