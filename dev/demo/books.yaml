openapi: 3.1.0
info:
  title: Bookshelf
  version: "1"
paths:
  /books:
    get:
      operationId: listBooks
      summary: List the books on the shelf.
      parameters:
        - name: author
          in: query
          description: Only books whose author's name contains this text.
          schema: { type: string }
      responses:
        "200": { description: The books. }
    post:
      operationId: addBook
      summary: Put a book on the shelf.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [title, author]
              properties:
                title: { type: string }
                author: { type: string }
                year: { type: integer }
      responses:
        "201": { description: The book with its new id. }
  /books/{id}:
    parameters:
      - name: id
        in: path
        required: true
        schema: { type: integer }
    get:
      operationId: getBook
      summary: Look up one book.
      responses:
        "200": { description: The book. }
        "404": { description: No book has this id. }
    delete:
      operationId: removeBook
      summary: Take a book off the shelf.
      responses:
        "204": { description: The book is gone. }
        "404": { description: No book has this id. }
