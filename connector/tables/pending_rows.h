#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "connector/tables/session.h"

namespace waybill::connector {

// Polls a table for rows that are not marked as sent or bad. It keeps no cursor: a row may commit after one
// with a higher id, and ids restart in a table that is made anew.
class PendingRows {
 public:
  struct Layout {
    std::string table;
    std::string id;
    std::string payload;
    // The rest that is to be read, with commas between.
    std::string others;
    // The condition for a row to be sent.
    std::string pending;
  };

  struct Row {
    int64_t id = 0;
    // An error if it is NULL or too large.
    absl::StatusOr<std::string> payload;
    sql::Row others;

    friend bool operator==(const Row&, const Row&) = default;
  };

  // `session` must outlive it.
  PendingRows(Session& session, Layout layout, absl::Duration poll_interval);

  // Fails if the table does not have the layout.
  absl::Status Check();

  // Reads the next batch, in the order of ids. After an empty one, batches are empty until the next poll is
  // due. `condition` narrows the choice.
  absl::Status Read(const std::string& condition = "1 = 1", const sql::Parameters& parameters = {});
  const std::vector<Row>& rows() const { return rows_; }

  // In one transaction, applies the assignment `mark_sent` to the delivered rows, and calls `flag` for each
  // refused one. `batch` has a message for each row. Changes nothing if an id has meanwhile come to stand for
  // another row.
  absl::Status Settle(const Batch& batch, const std::string& mark_sent,
                      absl::FunctionRef<absl::Status(int64_t id, const std::string& reason)> flag);

 private:
  bool AwaitPoll() const;
  absl::StatusOr<std::vector<Row>> Fetch(const std::string& condition);
  absl::StatusOr<std::string> PayloadOf(sql::Cell text, int64_t size) const;
  absl::Status CheckUnchanged();
  std::string IdIsOneOf(const std::vector<int64_t>& ids) const;
  std::string PayloadSize() const;

  Session& session_;
  const Layout layout_;
  const absl::Duration poll_interval_;
  std::chrono::steady_clock::time_point next_poll_;
  std::vector<Row> rows_;
};

}  // namespace waybill::connector
