#include "tests/simulation/world.h"

#include <algorithm>
#include <string>

namespace waybill::simulation {

void World::RunFor(Millis span) {
  const Millis end = now_ + span;
  while (!events_.empty() && events_.begin()->first <= end) {
    const auto event = events_.extract(events_.begin());
    now_ = event.key();
    event.mapped()();
  }
  now_ = end;
}

void World::NoteTraffic(size_t bytes) {
  ++frames_;
  fingerprint_ = (fingerprint_ * 1'000'003) + (bytes * 31) + now_;
}

Pipe::End Pipe::Attach(int side, Owner owner) {
  owners_[side] = std::move(owner);
  return {shared_from_this(), side};
}

void Pipe::End::Abandon() const {
  pipe->owners_[side] = {};
  pipe->world_.Chance(70) ? pipe->Cut() : pipe->GoSilent();
}

void Pipe::Reach(int side, std::function<void()> event) {
  last_arrival_[side] = std::max(last_arrival_[side], world_.now() + world_.Latency());
  world_.In(last_arrival_[side] - world_.now(), [self = shared_from_this(), event = std::move(event)] {
    if (!self->broken_) event();
  });
}

void Pipe::Send(int from, const wire::Frame& frame) {
  const int to = 1 - from;
  wire::FrameWriter writer;
  for (writer.Add(frame); !writer.empty();) {
    std::string bytes = writer.Next();
    world_.NoteTraffic(bytes.size());
    Reach(to, [this, to, bytes = std::move(bytes)] {
      wire::Frame part;
      part.ParseFromString(bytes);
      const bool whole = readers_[to].Add(part, SIZE_MAX).value();
      // A copy, since the owner may let go of the pipe meanwhile.
      if (const auto on_frame = owners_[to].on_frame; whole && on_frame) on_frame(part);
    });
  }
}

void Pipe::Close(int side) {
  world_.In(0, [self = shared_from_this(), side] { self->Notice(side); });
  Reach(1 - side, [this, side] { Notice(1 - side); });
}

void Pipe::Break(Millis soonest, Millis latest) {
  broken_ = true;
  for (const int side : {0, 1}) {
    world_.In(world_.Between(soonest, latest), [self = shared_from_this(), side] { self->Notice(side); });
  }
}

void Pipe::Notice(int side) {
  if (const Owner owner = std::exchange(owners_[side], {}); owner.on_closed) owner.on_closed();
}

}  // namespace waybill::simulation
