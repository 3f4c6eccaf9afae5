#pragma once

#include "lib/rpc/call.h"

namespace allot {

// A call that a test makes without a socket. Its fields hold what the handler has answered so far.
struct FakeCall final : Call {
  FakeCall(std::string method_path, std::string request_text)
      : path(std::move(method_path)), request(std::move(request_text)) {}

  // What a client that goes away does.
  void cancel() override {
    cancelled = true;
    if (on_cancel) on_cancel();
  }
  template <typename Reply>
  Reply last_reply() const {
    Reply message;
    message.ParseFromString(reply);
    return message;
  }
  // "waiting" until it has finished, and then "ok" or the error's message.
  std::string result() const { return !is_finished ? "waiting" : error ? error->what() : "ok"; }

  const std::string& method() const override { return path; }
  std::string peer() const override { return ""; }
  std::size_t request_size() const override { return request.size(); }
  std::string request_bytes() const override { return request; }
  void await_request(std::function<void()> /*then*/) override {}
  void send_bytes(const std::string& bytes) override { reply = bytes; }
  void finish(const Outcome& outcome) override {
    is_finished = true;
    error = outcome;
  }
  void finish_unimplemented() override { finish(failure("no such method")); }
  void redirect(const std::string& why, const std::string& /*leader*/) override {
    finish(failure("{}", why));
  }
  bool is_cancelled() const override { return cancelled; }
  void when_cancelled(std::function<void()> action) override { on_cancel = std::move(action); }

  std::string path;
  std::string request;
  std::string reply;
  bool is_finished = false;
  Outcome error;
  bool cancelled = false;
  std::function<void()> on_cancel;
};

}  // namespace allot
