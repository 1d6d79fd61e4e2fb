openapi: 3.1.0
info: { title: Bank, version: "1" }
paths:
  /accounts/{owner}:
    parameters: [{ name: owner, in: path, required: true, schema: { type: string } }]
    get: { operationId: getAccount, summary: Read an account }
    delete: { operationId: closeAccount, summary: Close an account for good }
  /rates:
    get: { operationId: getRates, summary: Read exchange rates }
  /payments:
    post:
      operationId: pay
      summary: Send a payment
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: true
              properties: { amount: { type: number }, from: { type: string }, pin: { type: string } }
