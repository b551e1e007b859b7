#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <utility>
#include <vector>

#include "broker/core/now.h"
#include "rpc/wire/framing.h"

namespace waybill::simulation {

using core::Millis;

// The wall clock at the start of a run.
inline constexpr Millis kEpoch = 1'900'000'000'000;

// Time and chance. Everything that happens is an event here, so a seed decides a whole run.
class World {
 public:
  explicit World(uint64_t seed) : random_(seed) {}

  Millis now() const { return now_; }
  void In(Millis delay, std::function<void()> event) { events_.emplace(now_ + delay, std::move(event)); }
  void RunFor(Millis span);

  uint64_t Random() { return random_(); }
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  bool Chance(int percent) { return Between(0, 99) < percent; }
  // Mostly a millisecond or two, now and then much longer.
  Millis Latency() { return Chance(3) ? Between(5, 80) : Between(0, 2); }

  // Counts what has crossed any pipe, and folds it into a number that differs when two runs do.
  void NoteTraffic(size_t bytes);
  uint64_t frames() const { return frames_; }
  uint64_t fingerprint() const { return fingerprint_; }

 private:
  std::mt19937_64 random_;
  Millis now_ = 0;
  std::multimap<Millis, std::function<void()>> events_;
  uint64_t frames_ = 0;
  uint64_t fingerprint_ = 0;
};

// A connection. It carries encoded frames in order, until it ends in one of the ways that real ones do.
class Pipe : public std::enable_shared_from_this<Pipe> {
 public:
  struct Owner {
    std::function<void(wire::Frame&)> on_frame;
    std::function<void()> on_closed;
  };

  // One of the two ends.
  struct End {
    void Send(const wire::Frame& frame) const { pipe->Send(side, frame); }
    // The other end gets what was sent, and then notices.
    void Close() const { pipe->Close(side); }
    // The owner has died, and hears nothing more.
    void Abandon() const;

    std::shared_ptr<Pipe> pipe;
    int side = 0;
  };

  explicit Pipe(World& world) : world_(world) {}

  End Attach(int side, Owner owner);
  bool is_open() const { return !broken_ && owners_[0].on_frame && owners_[1].on_frame; }

  // Each loses what is under way. After a cut both ends notice soon; after GoSilent(), each in its own time.
  void Cut() { Break(0, 20); }
  void GoSilent() { Break(200, 8000); }

 private:
  void Send(int from, const wire::Frame& frame);
  void Close(int side);
  void Break(Millis soonest, Millis latest);
  // Has `event` happen at one end, after all that is on its way there.
  void Reach(int side, std::function<void()> event);
  void Notice(int side);

  World& world_;
  std::array<Owner, 2> owners_;
  std::array<wire::FrameReader, 2> readers_;
  std::array<Millis, 2> last_arrival_{};
  bool broken_ = false;
};

}  // namespace waybill::simulation
