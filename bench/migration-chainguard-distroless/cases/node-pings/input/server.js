const http = require("http");

http.createServer((request, response) => {
  response.end("pong");
}).listen(process.env.PORT || 8080);
