# Serves the REST service at 127.0.0.1:3000 as MCP tools. The CLI prints the plugin config, catalogue included:
#   config=$(toolweir catalogue dev/demo/books.yaml --url http://127.0.0.1:3000)
#   envoy --config-yaml "$(sed "s|PLUGIN_CONFIG$|$config|" envoy/openapi.yaml)"
static_resources:
  listeners:
  - address: {socket_address: {address: 127.0.0.1, port_value: 8080}}
    per_connection_buffer_limit_bytes: 33554432  # Above the filter's limits, so that it refuses large bodies itself.
    filter_chains:
    - filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: mcp
          http_filters:
          - name: toolweir
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm
              config:
                allow_on_headers_stop_iteration: true  # Without this, every request hangs.
                failure_policy: FAIL_RELOAD
                vm_config:
                  runtime: envoy.wasm.runtime.v8
                  code: {local: {filename: dist/openapi.wasm}}
                configuration:
                  "@type": type.googleapis.com/google.protobuf.StringValue
                  value: |
                    PLUGIN_CONFIG
          - name: envoy.filters.http.router
            typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}
          route_config:
            virtual_hosts:
            - name: all
              domains: ["*"]
              routes:
              # The filter names a route for each call, and removes this header from what clients send.
              - match: {prefix: /, headers: [{name: x-toolweir-route, string_match: {prefix: toolweir/Bookshelf}}]}
                request_headers_to_remove: [x-toolweir-route]
                route: {cluster: toolweir/Bookshelf, host_rewrite_literal: "127.0.0.1:3000", timeout: 30s}
  clusters:
  - name: toolweir/Bookshelf
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config: {http_protocol_options: {}}
        common_http_protocol_options: {idle_timeout: 1s}  # Before the server closes it under a write.
        http_filters:  # Envoy marks a filter's own requests as internal, which a server may trust.
        - name: envoy.filters.http.header_mutation
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
            mutations: {request_mutations: [{remove: x-envoy-internal}]}
        - name: envoy.filters.http.upstream_codec
          typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.upstream_codec.v3.UpstreamCodec}
    load_assignment:
      cluster_name: toolweir/Bookshelf
      endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 3000}}}}]}]
