openapi: 3.1.0
info: { title: Uploads, version: "1" }
servers: [{ url: "http://bank" }]
paths:
  /statements:
    get: { operationId: listStatements }
    put: { operationId: upload, servers: [{ url: "http://bucket" }], security: [] }
