const http = require("http");

http.createServer((request, response) => {
  response.end(require("fs").readFileSync("/tmp/schema"));
}).listen(process.env.PORT || 8080);
