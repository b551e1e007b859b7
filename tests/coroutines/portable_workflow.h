#pragma once

#include "waybill/service.h"

namespace waybill::test_support {

// A service with one workflow, from whichever compiler built portable_workflow.cc.
const Service& PortableService();

}  // namespace waybill::test_support
