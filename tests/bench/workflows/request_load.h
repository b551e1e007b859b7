// A load of HTTP requests that all differ, which h2load cannot make.
#pragma once

#include <functional>
#include <string>

namespace waybill::workflow_bench {

struct Post {
  std::string path{};
  std::string json{};
  // The answer must have the status 200, and this text in its body.
  std::string expected{};
};

struct LoadFigures {
  double per_second = 0;
  double p50_ms = 0;
  double p99_ms = 0;
};

// Makes `post(first)` to `post(first + count - 1)` over HTTP/1.1, one at a time on each of 64 connections to
// "127.0.0.1:PORT". Throws at the first wrong answer.
LoadFigures PostAll(const std::string& address, int first, int count, const std::function<Post(int)>& post);

}  // namespace waybill::workflow_bench
