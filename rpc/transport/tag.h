#pragma once

namespace waybill::transport {

class Stream;

// What a pump's completion queue hands back.
class Tag {
 public:
  // Returns the stream that the operation belonged to, if any.
  virtual Stream* Complete(bool ok) = 0;
  // In its place, while the pump is being destroyed.
  virtual void Drop() {}

 protected:
  ~Tag() = default;
};

}  // namespace waybill::transport
