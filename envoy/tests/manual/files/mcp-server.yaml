server: { name: book-shop, config: { appCode: "" } }
tools:
  - name: find
    args: [{ name: title }]
    requestTemplate:
      url: https://books.example.com/books
      argsToUrlParam: true
      headers: [{ key: Authorization, value: "APPCODE {{.config.appCode}}" }]
  - { name: authors, requestTemplate: { url: "https://books.example.com/authors" } }
  - { name: genres, requestTemplate: { url: "https://books.example.com/genres" } }
  - name: summarise
    requestTemplate: { url: "https://books.example.com/summary" }
    responseTemplate: { body: "{{.text}}" }
