# Guards /mcp on a listener that also serves a site at 127.0.0.1:3000. The filter never runs for the site's requests.
#   envoy -c envoy/beside-other-routes.yaml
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
            disabled: true  # Until a route turns it on.
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm
              config:
                allow_on_headers_stop_iteration: true  # Without this, every request hangs.
                failure_policy: FAIL_RELOAD
                vm_config:
                  runtime: envoy.wasm.runtime.v8
                  code: {local: {filename: dist/guard.wasm}}
          - name: envoy.filters.http.router
            typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}
          route_config:
            virtual_hosts:
            - name: all
              domains: ["*"]
              routes:
              - match: {path: /mcp}
                route: {cluster: notes, timeout: 0s}  # A timeout would cut streams.
                typed_per_filter_config:
                  toolweir: {"@type": type.googleapis.com/envoy.config.route.v3.FilterConfig, config: {}}
              - match: {prefix: /}
                route: {cluster: site}
  clusters:
  - name: notes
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
      cluster_name: notes
      endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 9000}}}}]}]
  - name: site
    load_assignment:
      cluster_name: site
      endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 3000}}}}]}]
