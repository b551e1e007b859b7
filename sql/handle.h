#pragma once

#include <sql.h>
#include <sqlext.h>

namespace waybill::sql {

// Owns an ODBC environment, connection or statement. It is null if it could not be allocated, which every
// call with it then reports.
class Handle {
 public:
  Handle(SQLSMALLINT type, SQLHANDLE parent) : type_(type) { SQLAllocHandle(type, parent, &handle_); }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() {
    if (handle_ != SQL_NULL_HANDLE) SQLFreeHandle(type_, handle_);
  }

  SQLSMALLINT type() const { return type_; }
  SQLHANDLE get() const { return handle_; }

 private:
  const SQLSMALLINT type_;
  SQLHANDLE handle_ = SQL_NULL_HANDLE;
};

// ODBC takes text that it only reads, and integer attributes, as pointers of these types.
inline SQLCHAR* OdbcText(const char* text) { return reinterpret_cast<SQLCHAR*>(const_cast<char*>(text)); }
inline SQLPOINTER OdbcNumber(SQLULEN number) {
  return reinterpret_cast<SQLPOINTER>(number);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace waybill::sql
