# All that the queue pairs and the connection managers know of each other.
cc_library(
    name = "connection",
    hdrs = glob(["*.h"]),
    visibility = [
        "//verbs_adapter:__pkg__",
        "//verbs_adapter/handshake:__pkg__",
        "//verbs_adapter/queues:__pkg__",
        "//verbs_adapter/rdma_cm:__pkg__",
        "//verbs_adapter/socket_cm:__pkg__",
        "//verbs_adapter/ud_cm:__pkg__",
    ],
    deps = [
        "//adapter",
        "//base",
    ],
)
