version: v2
plugins:
  - local: protoc-gen-py
    out: .
  - local: protoc-gen-connectrpc
    out: .
