# Every operation that the manual's examples name.
openapi: 3.1.0
info: { title: Shop, version: "1" }
servers: [{ url: "http://localhost:3000" }]
paths:
  /pets:
    get:
      operationId: listPets
      parameters:
        - { name: limit, in: query, schema: { type: integer } }
        - { name: offset, in: query, schema: { type: integer } }
    put: { operationId: updatePet, requestBody: { $ref: "#/components/requestBodies/Owned" } }
  /pets/{id}:
    parameters: [{ name: id, in: path, required: true, schema: { type: integer } }]
    get: { operationId: getPet, responses: { "200": { description: A pet., content: { application/json: {} } } } }
    delete: { operationId: deletePet }
  /orders:
    post:
      operationId: placeOrder
      requestBody:
        content:
          application/json:
            schema: { properties: { lines: { type: array, items: { properties: { quantity: { type: integer } } } } } }
  /payments:
    get: { operationId: listPayments }
    post: { operationId: pay, requestBody: { $ref: "#/components/requestBodies/Money" } }
  /refunds:
    post: { operationId: refund, summary: Refund a payment, requestBody: { $ref: "#/components/requestBodies/Money" } }
  /accounts/close:
    post: { operationId: closeAccount, summary: Close an account, requestBody: { $ref: "#/components/requestBodies/Owned" } }
  /statement:
    get: { operationId: getStatement, parameters: [{ name: customer, in: query, schema: { type: string } }] }
  /imports:
    post: { operationId: startImport }
  /imports/{job}:
    parameters: [{ name: job, in: path, required: true, schema: { type: string } }]
    get: { operationId: getImport }
    delete: { operationId: cancelImport }
  /mail:
    post:
      operationId: sendMail
      requestBody: { content: { application/json: { schema: { properties: { cc: { type: array } } } } } }
  /issues:
    get:
      operationId: searchIssues
      parameters:
        - { name: q, in: query, schema: { type: string } }
        - { name: per_page, in: query, schema: { type: integer } }
        - { name: debug, in: query, schema: { type: boolean } }
        - { name: tenant, in: query, schema: { type: string } }
  /files/{path}:
    get: { operationId: getFile, parameters: [{ name: path, in: path, required: true, schema: { type: string } }] }
  /user:
    get: { operationId: users/get-authenticated }
  /debug:
    get: { operationId: dumpState, x-internal: true }
components:
  requestBodies:
    Owned: { content: { application/json: { schema: { properties: { owner: { type: string } } } } } }
    Money: { content: { application/json: { schema: { properties: { amount: { type: number }, currency: { type: string } } } } } }
