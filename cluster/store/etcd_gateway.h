#pragma once

#include "api/etcd.pb.h"
#include "cluster/store/store.h"
#include "lib/http/client.h"

namespace allot::cluster {

// etcd's JSON gateway, on whichever member answers. For one thread.
class EtcdGateway {
 public:
  // `timeout` is for one member.
  EtcdGateway(const EtcdSettings& settings, Duration timeout)
      : settings_(settings), timeout_(timeout) {}

  // `path` is like "kv/range". It goes round the members until `patience` runs out, so the request
  // must be safe to repeat.
  etcd::Reply call(std::string_view path, const google::protobuf::Message& request,
                   Duration patience);

 private:
  const EtcdSettings& settings_;
  Duration timeout_;
  HttpClient client_;
  std::size_t member_ = 0;
};

}  // namespace allot::cluster
