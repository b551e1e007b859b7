#pragma once

namespace waybill::transport {

class Stream;

// The completion handler of one operation on a transport's completion queue.
class Tag {
 public:
  // Returns the stream that the operation belonged to, if any.
  virtual Stream* Complete(bool ok) = 0;
  // Called instead of Complete() while the transport is being destroyed.
  virtual void Drop() {}

 protected:
  ~Tag() = default;
};

}  // namespace waybill::transport
