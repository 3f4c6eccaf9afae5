#pragma once

#include "lib/rpc/call.h"
#include "lib/rpc/client.h"

// Names a method of a generated service. It does not compile unless the service has that method.
#define ALLOT_METHOD(Service, Name) \
  ::allot::method_of(&Service::Stub::Name, fmt::format("/{}/" #Name, Service::service_full_name()))

namespace allot {

// A method's path, with its message types as the generated stub declares them.
template <typename Request, typename Reply>
struct Method {
  std::string path;
};

template <typename Stub, typename Request, typename Reply>
Method<Request, Reply> method_of(UnaryMethod<Stub, Request, Reply> /*stub*/, std::string path) {
  return {std::move(path)};
}
template <typename Stub, typename Request, typename Reply>
Method<Request, Reply> method_of(StreamMethod<Stub, Request, Reply> /*stub*/, std::string path) {
  return {std::move(path)};
}
template <typename Stub, typename Request, typename Reply>
Method<Request, Reply> method_of(DuplexMethod<Stub, Request, Reply> /*stub*/, std::string path) {
  return {std::move(path)};
}

// The handlers of one service. gRPC's generated server classes are not used, because they read a
// whole request before the handler can see who sent it.
class Routes {
 public:
  // `handler` gets a TypedCall. If it throws an Error, the call ends with that.
  template <typename Request, typename Reply, typename Handler>
  void add(const Method<Request, Reply>& method, Handler handler) {
    handlers_[method.path] = [=](const CallHandle& call) {
      handler(TypedCall<Request, Reply>{call});
    };
  }

  void dispatch(const CallHandle& call) const {
    const auto found = handlers_.find(call->method());
    if (found == handlers_.end() || call->is_cancelled()) return call->finish_unimplemented();
    if (const Outcome error = outcome_of([&] { found->second(call); })) call->finish(error);
  }

 private:
  std::map<std::string, CallHandler> handlers_;
};

}  // namespace allot
