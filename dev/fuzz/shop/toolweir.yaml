backends:
  shop:
    openapi: openapi.yaml
    output_schema: true
    credentials: { api_keys: [{ env: KEY, query: key }, { env: KEY, cookie: sid }] }
tools:
  "*": { arguments: { tenant: { value: acme }, role: { value: user }, "deep[owner]": { value: ann } } }
  file: { arguments: { a: { slashes: true } } }
  template:
    request:
      headers: { X-Note: "by {{args.name}}" }
      body: '{"role": "user", "note": "for {{args.name}}", "meta": {{args.meta}}}'
