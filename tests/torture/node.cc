#include "tests/torture/node.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "absl/strings/match.h"
#include "absl/strings/substitute.h"
#include "tests/support/eventually.h"

namespace torture {
namespace {

// Retention is short, so that the stores level off within minutes.
constexpr const char* kOwnSettings = R"([broker]
node = "$0"
listen = "$1"
http = "$2"
$3
disk_reserve = "16MiB"
max_message_size = "4MiB"
heartbeat_timeout = "2s"
history_size = "4MiB"
keep_results = "3m"
keep_idempotency_keys = "3m"
keep_sessions = "3m"
keep_ended_runs = "3m"
keep_ended_sagas = "3m"
keep_undo_records = "5m"
)";

}  // namespace

Node::Node(std::string name) : name_(std::move(name)) {
  std::filesystem::create_directory(disk_);
  Require(mount("tmpfs", disk_.c_str(), "tmpfs", 0, "size=192m") == 0, "cannot mount a tmpfs");
}

Node::~Node() { umount2(disk_.c_str(), MNT_DETACH); }

void Node::Configure(const std::string& shared, const std::string& database_url) {
  uses_database_ = !database_url.empty();
  const std::string storage = uses_database_ ? "storage = '" + database_url + "'" : "data = 'disk/data'";
  folder_.Write("waybill.toml",
                absl::Substitute(kOwnSettings, name_, port_.address(), http_address(), storage) + shared);
}

void Node::Start() {
  const std::scoped_lock lock(mutex_);
  const bool listens = support::Eventually([this] {
    if (!process_ || !process_->running())
      process_.emplace(std::vector{support::ProgramPath("torture_node"), folder_.PathOf("waybill.toml")});
    return absl::StrContains(process_->err(), "listening on");
  });
  Require(listens, name_ + " does not start:\n" + process_->err());
}

void Node::Kill() {
  CheckHealth();
  const std::scoped_lock lock(mutex_);
  process_.reset();
}

void Node::Signal(int signal) {
  const std::scoped_lock lock(mutex_);
  process_->Signal(signal);
}

void Node::CheckHealth() {
  const std::scoped_lock lock(mutex_);
  if (!process_) return;
  const std::string log = process_->err();
  Require(process_->running(), name_ + " has ended by itself:\n" + log);
  for (const std::string& line : support::Lines(log)) {
    Require(!absl::StrContains(line, "Z error: ") || IsExpectedError(line), name_ + " has logged: " + line);
  }
}

// A full disk and a database's outage are errors. Any other, such as an alarm of lost data, is a failure.
bool Node::IsExpectedError(const std::string& line) const {
  if (uses_database_)
    return absl::StrContains(line, "the store has failed, and") ||
           absl::StrContains(line, "a backup has failed");
  return absl::StrContains(line, "No space left on device") ||
         absl::StrContains(line, "messages wait for room on the disk");
}

void Node::FillDisk(uint64_t bytes_to_leave) const {
  const support::Descriptor filler(open((disk_ + "/filler").c_str(), O_CREAT | O_WRONLY | O_CLOEXEC, 0600));
  constexpr off_t kStep = 256 << 10;
  off_t size = 0;
  while (std::filesystem::space(disk_).available > bytes_to_leave &&
         fallocate(filler.get(), 0, size, kStep) == 0)
    size += kStep;
}

void Node::FreeDisk() const { std::filesystem::remove(disk_ + "/filler"); }

// A file may go while it is being counted.
uint64_t Node::StoreBytes() const {
  if (uses_database_) return 0;
  uint64_t bytes = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(disk_ + "/data")) {
    if (struct stat facts{}; stat(file.path().c_str(), &facts) == 0) bytes += facts.st_blocks * S_BLKSIZE;
  }
  return bytes;
}

uint64_t Node::ResidentBytes() {
  const std::scoped_lock lock(mutex_);
  uint64_t all_pages = 0;
  uint64_t resident_pages = 0;
  if (process_)
    std::ifstream(absl::Substitute("/proc/$0/statm", process_->pid())) >> all_pages >> resident_pages;
  return resident_pages * getpagesize();
}

}  // namespace torture
