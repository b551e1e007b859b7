#include "broker/core/admin/browser.h"

#include <algorithm>
#include <utility>

namespace waybill::core {
namespace {

using records::Kind;
using Report = admin::MessageReport;

constexpr uint32_t kDefaultReports = 100;
constexpr uint32_t kMaxReports = 1000;
constexpr size_t kMaxResponseBytes = 2 * kMiB;
constexpr int kMaxTransientsLookedAt = 10'000;

bool Everything(const storage::Stored& /*stored*/) { return true; }

bool Matches(const admin::Find& find, const wire::Message& message) {
  return (find.key().empty() || find.key() == message.key()) &&
         (find.idempotency_key().empty() || find.idempotency_key() == message.idempotency_key()) &&
         message.accepted_at_ms() >= find.accepted_since_ms() &&
         (find.accepted_until_ms() == 0 || message.accepted_at_ms() <= find.accepted_until_ms());
}

// Fills a response up to its limits.
class Reports {
 public:
  Reports(admin::Response& response, uint32_t limit, bool with_payloads)
      : response_(response),
        limit_(limit == 0 ? kDefaultReports : std::min(limit, kMaxReports)),
        with_payloads_(with_payloads) {}

  bool full() const {
    return response_.messages_size() >= static_cast<int>(limit_) || bytes_ >= kMaxResponseBytes;
  }

  void Add(Report report) {
    if (!with_payloads_) report.mutable_message()->clear_payload();
    bytes_ += report.ByteSizeLong();
    *response_.add_messages() = std::move(report);
  }

 private:
  admin::Response& response_;
  uint32_t limit_;
  bool with_payloads_;
  size_t bytes_ = 0;
};

}  // namespace

absl::StatusOr<Walk> Browser::Resume(std::initializer_list<Kind> kinds, const std::string& queue,
                                     const std::string& cursor) {
  if (!queue.empty()) {
    if (const absl::StatusOr<Queue*> known = queues_.Get(queue); !known.ok()) return known.status();
  }
  std::vector<std::string> prefixes;
  for (const Kind kind : kinds) {
    prefixes.push_back(queue.empty() || kind == Kind::kHistory ? records::Prefix(kind)
                                                               : records::Prefix(kind, queue));
  }
  return Walk::Resume(std::move(prefixes), cursor);
}

void Browser::Read(Walk walk, std::function<void(Walk&, Page&)> then) {
  commons_.effects.ReadThen(
      lifetime(),
      [walk = std::move(walk)](const store::Reader& reader) mutable -> absl::StatusOr<std::pair<Walk, Page>> {
        absl::StatusOr<Page> page = walk.Read(reader);
        if (!page.ok()) return page.status();
        return std::pair(std::move(walk), *std::move(page));
      },
      [then = std::move(then)](std::pair<Walk, Page>& read) { then(read.first, read.second); });
}

void Browser::List(Walk walk, const Listing& listing, const Asker& asker) {
  if (walk.in_memory()) {
    admin::Response response;
    ListTransients(walk, listing, response);
    response.set_cursor(walk.Cursor());
    return asker.Answer(std::move(response));
  }
  Read(std::move(walk), [this, listing, asker](Walk& read, Page& page) {
    admin::Response response;
    Reports reports(response, listing.limit, listing.with_payloads);
    for (records::Record& record : page.items) {
      // The history has no positions, and never changes.
      const bool by_index = records::KindOf(record.location) == Kind::kHistory;
      const uint64_t first = read.MarkIn(record.location);
      for (size_t i = 0; i < record.messages.size(); ++i) {
        const uint64_t mark = by_index ? i : record.messages[i].position();
        if (mark < first || !listing.wanted(record.messages[i])) continue;
        if (reports.full()) {
          read.StopAt(record.location, mark);
          response.set_cursor(read.Cursor());
          return asker.Answer(std::move(response));
        }
        reports.Add(queues_.Report(record.location, std::move(record.messages[i])));
      }
    }
    read.Pass(page.next);
    if (read.in_memory() && (!listing.with_transients || commons_.transients.empty())) read.End();
    response.set_cursor(read.Cursor());
    asker.Answer(std::move(response));
  });
}

// Here the walk's key is the name of the queue that it has come to.
void Browser::ListTransients(Walk& walk, const Listing& listing, admin::Response& response) {
  Reports reports(response, listing.limit, listing.with_payloads);
  int looked_at = 0;
  for (const Queue* queue : queues_.All()) {
    if (queue->name() < walk.key() || (!listing.queue.empty() && queue->name() != listing.queue)) continue;
    uint64_t after = walk.MarkIn(queue->name());
    while (const Entry* entry = queue->NextTransient(after)) {
      if (reports.full() || ++looked_at > kMaxTransientsLookedAt) return walk.StopAt(queue->name(), after);
      if (listing.wanted(entry->stored)) reports.Add(queues_.Report(*queue, *entry));
      after = entry->position();
    }
  }
  walk.End();
}

void Browser::Apply(Walk walk, Action action, const Asker& asker) {
  if (walk.in_memory()) return asker.Answer({});
  Read(std::move(walk), [this, action = std::move(action), asker](Walk& read, Page& page) {
    admin::Response response;
    for (records::Record& record : page.items) {
      if (commons_.effects.Changed(record.location)) {
        page.next = record.location;
        break;
      }
      const absl::StatusOr<Queue*> queue = queues_.OwnerOf(record.location);
      if (!queue.ok()) return asker.Fail(queue.status(), wire::MAY_HAVE_RUN);
      response.set_affected(response.affected() + action(**queue, record));
    }
    read.Pass(page.next);
    if (read.in_memory()) read.End();
    response.set_cursor(read.Cursor());
    asker.Answer(std::move(response));
  });
}

absl::Status Browser::Peek(const admin::Selection& selection, const Asker& asker) {
  const std::string& queue = selection.application();
  if (queue.empty()) return absl::InvalidArgumentError("name the application whose queue to look into");
  if (selection.delayed()) {
    const auto is_delayed = [now = commons_.now.wall](const storage::Stored& stored) {
      return stored.message().due_at_ms() > now;
    };
    auto walk = Resume({Kind::kDelayed}, queue, selection.cursor());
    if (walk.ok()) List(*walk, {.queue = queue, .limit = selection.limit(), .wanted = is_delayed}, asker);
    return walk.status();
  }
  auto walk = Resume({Kind::kShipped, Kind::kRetrying, Kind::kParked, Kind::kRun, Kind::kDelayed}, queue,
                     selection.cursor());
  if (walk.ok()) List(*walk, {.queue = queue, .limit = selection.limit()}, asker);
  return walk.status();
}

absl::Status Browser::ListDead(const admin::Selection& selection, const Asker& asker) {
  auto walk = Resume({Kind::kDead}, selection.application(), selection.cursor());
  if (walk.ok()) List(*walk, {.limit = selection.limit(), .with_transients = false}, asker);
  return walk.status();
}

absl::Status Browser::Find(const admin::Find& find, const Asker& asker) {
  // In the order in which a message moves, so that one that moves meanwhile is seen again, not missed.
  auto walk = Resume({Kind::kDelayed, Kind::kRun, Kind::kParked, Kind::kRetrying, Kind::kShipped, Kind::kDead,
                      Kind::kHistory},
                     find.application(), find.cursor());
  const auto wanted = [find](const storage::Stored& stored) {
    const bool elsewhere =
        stored.fate() != Report::STATE_UNKNOWN && !find.application().empty() &&
        find.application() != (stored.queue().empty() ? stored.message().destination() : stored.queue());
    return !elsewhere && Matches(find, stored.message());
  };
  if (walk.ok()) {
    List(*walk,
         {.queue = find.application(), .limit = find.limit(), .with_payloads = false, .wanted = wanted},
         asker);
  }
  return walk.status();
}

absl::Status Browser::Purge(const admin::Selection& selection, const Asker& asker) {
  const std::string& name = selection.application();
  if (name.empty()) return absl::InvalidArgumentError("name the application whose queue to purge");
  auto walk = Resume({Kind::kDelayed, Kind::kRun, Kind::kParked, Kind::kRetrying}, name, selection.cursor());
  if (!walk.ok()) return walk.status();
  if (Queue& queue = *queues_.Find(name); selection.cursor().empty() && queue.NextTransient(0) != nullptr) {
    admin::Response response;
    uint64_t position = 0;
    while (const Entry* entry = queue.NextTransient(position)) {
      position = entry->position();
      response.set_affected(response.affected() + queue.Evict(position, Report::PURGED).count);
    }
    response.set_cursor(walk->Cursor());
    asker.Answer(std::move(response));
    return absl::OkStatus();
  }
  const auto purge = [](Queue& queue, records::Record& record) {
    return queue.Evict(record, Everything, Report::PURGED).count;
  };
  Apply(*std::move(walk), purge, asker);
  return absl::OkStatus();
}

absl::Status Browser::RetryDead(const admin::Selection& selection, const Asker& asker) {
  auto walk = Resume({Kind::kDead}, selection.application(), selection.cursor());
  const auto retry = [](Queue& queue, records::Record& record) -> uint64_t {
    return queue.Revive(record) ? 1 : 0;
  };
  if (walk.ok()) Apply(*walk, retry, asker);
  return walk.status();
}

absl::Status Browser::DropDead(const admin::Selection& selection, const Asker& asker) {
  auto walk = Resume({Kind::kDead}, selection.application(), selection.cursor());
  const auto drop = [](Queue& queue, records::Record& record) {
    return queue.Evict(record, Everything, Report::DROPPED).count;
  };
  if (walk.ok()) Apply(*walk, drop, asker);
  return walk.status();
}

}  // namespace waybill::core
