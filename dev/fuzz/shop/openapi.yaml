openapi: 3.1.0
servers: [{ url: "https://shop.test/v1" }]
x-tenant: &tenant [{ name: tenant, in: query }]
paths:
  /path/{a}/{b}/{c}/{d}{e}:
    parameters: *tenant
    get:
      operationId: path
      parameters:
        - { name: a, in: path }
        - { name: b, in: path, style: label, explode: true }
        - { name: c, in: path, style: matrix, explode: true }
        - { name: d, in: path }
        - { name: e, in: path }
  /file/{a}/raw:
    parameters: *tenant
    get: { operationId: file, parameters: [{ name: a, in: path }] }
  /query:
    parameters: *tenant
    get:
      operationId: query
      parameters:
        - { name: list, in: query, style: pipeDelimited, schema: { type: array, items: { type: integer } } }
        - { name: deep, in: query, style: deepObject }
        - { name: "deep[owner]", in: query }
        - { name: free, in: query, allowReserved: true }
        - { name: json, in: query, content: { application/json: {} } }
        - { name: head, in: header, explode: true }
        - { name: crumb, in: cookie }
  /json:
    parameters: *tenant
    post:
      operationId: json
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/Open" } } } }
      responses: { 200: { content: { application/json: { schema: { $ref: "#/components/schemas/Node" } } } } }
  /template:
    parameters: *tenant
    put:
      operationId: template
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/Open" } } } }
  /form:
    parameters: *tenant
    post:
      operationId: form
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: { $ref: "#/components/schemas/Open" }
            encoding: { meta: { explode: true }, tags: { style: deepObject } }
  /multipart:
    parameters: *tenant
    post:
      operationId: multipart
      requestBody:
        content:
          multipart/form-data:
            schema: { $ref: "#/components/schemas/Open" }
            encoding: { meta: { style: deepObject }, tags: { explode: false } }
components:
  schemas:
    Open:
      additionalProperties: true
      properties:
        role: { enum: [user, admin] }
        name: { type: string, maxLength: 40, pattern: "^[^x]+$" }
        meta: { type: object }
        tags: { type: array, uniqueItems: true }
        file: { type: string, format: binary }
        node: { $ref: "#/components/schemas/Node" }
    Node:
      oneOf:
        - { type: number, minimum: -1.5, exclusiveMaximum: 1e30 }
        - { type: object, required: [next], properties: { next: { $ref: "#/components/schemas/Node" } } }
        - { type: array, items: { $ref: "#/components/schemas/Node" } }
