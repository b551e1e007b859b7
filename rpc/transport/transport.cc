#include "rpc/transport/transport.h"

#include <atomic>

namespace waybill::transport {

StreamId NewStreamId() {
  static std::atomic<StreamId> last = 0;
  return ++last;
}

}  // namespace waybill::transport
