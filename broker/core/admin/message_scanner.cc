#include "broker/core/admin/message_scanner.h"

#include <algorithm>
#include <initializer_list>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/core/admin/dead_letter_groups.h"
#include "broker/core/admin/queue_names.h"
#include "broker/core/queue/entry.h"
#include "broker/core/queue/segment_compactor.h"
#include "broker/core/settings.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/message_reader.h"
#include "broker/storage/records/search_index.h"
#include "rpc/wire/ids.h"
#include "waybill/message.pb.h"

namespace waybill::core {
namespace {

using records::Kind;

constexpr uint32_t kDefaultReports = 100;
constexpr uint32_t kMaxReports = 1000;
constexpr int kMaxTransientsLookedAt = 10'000;

bool HasCorrelationId(const wire::Message& message, const std::string& id) {
  return (message.correlation().empty() ? wire::IdText(message.id()) : message.correlation()) == id;
}

bool Matches(const admin::Find& find, const wire::Message& message) {
  return (find.key().empty() || find.key() == message.key()) &&
         (find.correlation_id().empty() || HasCorrelationId(message, find.correlation_id())) &&
         (find.idempotency_key().empty() || find.idempotency_key() == message.idempotency_key()) &&
         message.accepted_at_ms() >= find.accepted_since_ms() &&
         (find.accepted_until_ms() == 0 || message.accepted_at_ms() <= find.accepted_until_ms());
}

// An empty `queue` means all of them.
std::vector<std::string> LocationPrefixes(std::initializer_list<Kind> kinds, const std::string& queue) {
  std::vector<std::string> prefixes;
  for (const Kind kind : kinds) {
    if (queue.empty() || kind == Kind::kHistory) {
      prefixes.push_back(records::Prefix(kind));
    } else {
      for (const std::string& name : QueuesNamed(queue)) prefixes.push_back(records::Prefix(kind, name));
    }
  }
  return prefixes;
}

absl::StatusOr<ScanCursor> ResumeScan(std::initializer_list<Kind> kinds, const std::string& queue,
                                      const std::string& cursor) {
  return ScanCursor::Resume(LocationPrefixes(kinds, queue), cursor);
}

// The condition that the fewest messages are likely to meet. Its value is empty if there is none.
records::SearchTerm TermOf(const admin::Find& find) {
  using Field = records::SearchTerm::Field;
  if (!find.idempotency_key().empty()) return {Field::kIdempotencyKey, find.idempotency_key()};
  if (!find.key().empty()) return {Field::kKey, find.key()};
  return {Field::kCorrelation, find.correlation_id()};
}

absl::StatusOr<ScanCursor> ResumeFind(const admin::Find& find) {
  // In the order in which a message moves, so that one that moves meanwhile is seen again, not missed.
  std::vector<std::string> prefixes =
      LocationPrefixes({Kind::kDelayed, Kind::kSegment, Kind::kParked, Kind::kRetrying, Kind::kShipped,
                        Kind::kDead, Kind::kHistory},
                       find.application());
  ScanCursor::Search search{.term = TermOf(find)};
  if (search.term.value.empty()) return ScanCursor::Resume(std::move(prefixes), find.cursor());
  for (std::string& prefix : prefixes) prefix = records::SearchIndexKey(prefix);
  // The first call's correlation id is its own id, which no search index holds.
  if (const absl::StatusOr<MessageId> first = MessageId::Parse(search.term.value);
      first.ok() && search.term.field == records::SearchTerm::Field::kCorrelation) {
    search.id = ToWire(*first);
    prefixes.insert(prefixes.begin(), records::LocatorPrefix(search.id));
  }
  absl::StatusOr<ScanCursor> cursor = ScanCursor::Resume(std::move(prefixes), find.cursor());
  if (cursor.ok()) cursor->SetSearch(std::move(search));
  return cursor;
}

// Fills a response up to its limits.
class Reports {
 public:
  Reports(admin::Response& response, uint32_t limit)
      : response_(response), limit_(limit == 0 ? kDefaultReports : std::min(limit, kMaxReports)) {}

  bool full() const {
    return response_.messages_size() >= static_cast<int>(limit_) || bytes_ >= kMaxResponseBytes;
  }

  void Add(admin::MessageReport report) {
    bytes_ += report.ByteSizeLong();
    *response_.add_messages() = std::move(report);
  }

 private:
  admin::Response& response_;
  uint32_t limit_;
  size_t bytes_ = 0;
};

}  // namespace

void MessageScanner::ReadPage(ScanCursor cursor, std::function<void(ScanCursor&, Page&)> then) {
  deps_.effects.ReadThen(
      lifetime(),
      [cursor = std::move(cursor)](records::MessageReader& reader) mutable {
        Page page = cursor.Read(reader);
        return std::pair(std::move(cursor), std::move(page));
      },
      [then = std::move(then)](std::pair<ScanCursor, Page>& read) { then(read.first, read.second); });
}

void MessageScanner::List(ScanCursor cursor, const Listing& listing, const AdminResponder& responder) {
  const auto answer = [responder](const ScanCursor& at, admin::Response& response) {
    response.set_cursor(at.Encode());
    responder.Answer(std::move(response));
  };
  if (cursor.in_memory()) {
    admin::Response response;
    ListTransients(cursor, listing, response);
    return answer(cursor, response);
  }
  ReadPage(std::move(cursor), [this, listing, answer](ScanCursor& at, Page& page) {
    admin::Response response;
    ListPage(at, page, listing, response);
    answer(at, response);
  });
}

void MessageScanner::ListPage(ScanCursor& cursor, Page& page, const Listing& listing,
                              admin::Response& response) {
  Reports reports(response, listing.limit);
  uint64_t index = 0;
  for (size_t i = 0; i < page.items.size(); ++i) {
    records::FoundMessage& found = page.items[i];
    const std::string& source = page.SourceOf(i);
    index = i > 0 && page.SourceOf(i - 1) == source ? index + 1 : 0;
    // The history has no positions, and never changes.
    const uint64_t mark = found.place == records::Place::kHistory ? index : found.message.position();
    if (mark < cursor.MarkIn(source) || !listing.wanted(found.message)) continue;
    if (listing.wanted_if_stored && !listing.wanted_if_stored(found)) continue;
    if (reports.full()) return cursor.StopAt(source, mark);
    reports.Add(deps_.reporter.Report(found, listing.with_payloads));
  }
  cursor.Pass(page.next);
  if (cursor.in_memory() && (!listing.with_transients || deps_.queues.transients().empty())) cursor.End();
}

// Here the cursor's key is the name of the queue that it has come to.
void MessageScanner::ListTransients(ScanCursor& cursor, const Listing& listing, admin::Response& response) {
  Reports reports(response, listing.limit);
  int looked_at = 0;
  const QueueRegistry::Queues& queues = deps_.queues.all();
  const std::vector<std::string> named = QueuesNamed(listing.queue);
  for (auto next = queues.lower_bound(std::max(cursor.key(), listing.queue));
       next != queues.end() && (listing.queue.empty() || next->first <= named.back()); ++next) {
    if (!listing.queue.empty() && std::ranges::count(named, next->first) == 0) continue;
    const Queue& queue = *next->second;
    uint64_t after = cursor.MarkIn(queue.name());
    while (const Entry* entry = queue.entries().NextTransient(after)) {
      if (reports.full() || ++looked_at > kMaxTransientsLookedAt) return cursor.StopAt(queue.name(), after);
      if (listing.wanted(*entry)) {
        records::FoundMessage found = FoundInMemory(queue, *entry);
        reports.Add(deps_.reporter.Report(found, listing.with_payloads));
      }
      after = entry->position();
    }
  }
  cursor.End();
}

void MessageScanner::ApplyToAll(ScanCursor cursor, Action action, const AdminResponder& responder) {
  if (cursor.in_memory()) return responder.Answer({});
  ReadPage(std::move(cursor), [this, action = std::move(action), responder](ScanCursor& at, Page& page) {
    admin::Response response;
    for (records::FoundMessage& found : page.items) {
      if (!deps_.locator.IsCurrent(found)) continue;
      const absl::StatusOr<Queue*> queue = deps_.locator.QueueOf(found);
      if (!queue.ok()) return responder.Fail(queue.status(), wire::MAY_HAVE_RUN);
      if (action(**queue, found)) response.set_affected(response.affected() + 1);
    }
    at.Pass(page.next);
    if (at.in_memory()) at.End();
    response.set_cursor(at.Encode());
    responder.Answer(std::move(response));
  });
}

absl::Status MessageScanner::Peek(const admin::Selection& selection, const AdminResponder& responder) {
  const std::string& queue = selection.application();
  if (queue.empty()) return absl::InvalidArgumentError("name the application whose queue to look into");
  Listing listing{.queue = queue, .limit = selection.limit()};
  if (selection.delayed())
    listing.wanted = [now = deps_.now.wall](const records::QueuedMessage& message) {
      return message.envelope().due_at_ms() > now;
    };
  auto cursor =
      selection.delayed()
          ? ResumeScan({Kind::kDelayed}, queue, selection.cursor())
          : ResumeScan({Kind::kShipped, Kind::kRetrying, Kind::kParked, Kind::kSegment, Kind::kDelayed},
                       queue, selection.cursor());
  if (cursor.ok()) List(*cursor, listing, responder);
  return cursor.status();
}

absl::Status MessageScanner::Find(const admin::Find& find, const AdminResponder& responder) {
  const absl::StatusOr<ScanCursor> cursor = ResumeFind(find);
  if (!cursor.ok()) return cursor.status();
  const auto matches = [find](const records::QueuedMessage& message) {
    return Matches(find, message.envelope());
  };
  const auto is_in_queue = [named = QueuesNamed(find.application())](const records::FoundMessage& found) {
    if (named.front().empty()) return true;
    return found.place == records::Place::kHistory
               ? std::ranges::count(named, QueueOfEnded(found.message)) > 0
               : std::ranges::count(named, found.queue()) > 0;
  };
  List(*cursor,
       {.queue = find.application(),
        .limit = find.limit(),
        .with_payloads = false,
        .wanted = matches,
        .wanted_if_stored = is_in_queue},
       responder);
  return absl::OkStatus();
}

absl::Status MessageScanner::Purge(const admin::Selection& selection, const AdminResponder& responder) {
  const std::string& name = selection.application();
  if (name.empty()) return absl::InvalidArgumentError("name the application whose queue to purge");
  auto cursor =
      ResumeScan({Kind::kDelayed, Kind::kSegment, Kind::kParked, Kind::kRetrying}, name, selection.cursor());
  if (!cursor.ok()) return cursor.status();
  const auto purge = [](Queue& queue, records::FoundMessage& found) {
    return queue.Remove(found, admin::MessageReport::PURGED) == Queue::Removal::kRemoved;
  };
  // Of several queues, only the last has transient messages.
  Queue* queue = deps_.queues.Find(QueuesNamed(name).back());
  if (!selection.cursor().empty() || queue == nullptr || queue->entries().NextTransient(0) == nullptr) {
    ApplyToAll(*std::move(cursor), purge, responder);
    return absl::OkStatus();
  }
  admin::Response response;
  for (uint64_t position = 0; const Entry* entry = queue->entries().NextTransient(position);) {
    position = entry->position();
    if (records::FoundMessage found = FoundInMemory(*queue, *entry); purge(*queue, found))
      response.set_affected(response.affected() + 1);
  }
  response.set_cursor(cursor->Encode());
  responder.Answer(std::move(response));
  return absl::OkStatus();
}

void MessageScanner::Summarize(ScanCursor cursor, const DeadLetterFilter& filter,
                               const AdminResponder& responder) {
  if (cursor.in_memory()) return responder.Answer({});
  ReadPage(std::move(cursor), [filter, responder](ScanCursor& at, Page& page) {
    admin::Response response;
    GroupCounter groups(response);
    for (const records::FoundMessage& letter : page.items) {
      if (filter.Selects(letter)) groups.Add(letter);
    }
    at.Pass(page.next);
    if (at.in_memory()) at.End();
    response.set_cursor(at.Encode());
    responder.Answer(std::move(response));
  });
}

absl::Status MessageScanner::OnDeadLetters(const admin::Selection& selection, const DeadLetterFilter& filter,
                                           DeadLetterAction action, const AdminResponder& responder) {
  auto cursor = ResumeScan({Kind::kDead}, selection.application(), selection.cursor());
  if (!cursor.ok()) return cursor.status();
  if (action == DeadLetterAction::kRetry && !deps_.disk.AllowsRewrite(0))
    return absl::ResourceExhaustedError("the disk is too full to queue dead letters again");
  const auto selects = [filter](const records::FoundMessage& letter) { return filter.Selects(letter); };
  if (action == DeadLetterAction::kList) {
    List(*cursor, {.limit = selection.limit(), .with_transients = false, .wanted_if_stored = selects},
         responder);
  } else if (action == DeadLetterAction::kSummarize) {
    Summarize(*cursor, filter, responder);
  } else {
    ApplyToAll(
        *cursor,
        [selects, action](Queue& queue, records::FoundMessage& letter) {
          return selects(letter) && Apply(action, queue, letter);
        },
        responder);
  }
  return absl::OkStatus();
}

}  // namespace waybill::core
