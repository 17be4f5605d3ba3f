const http = require("http");

http.createServer((request, response) => {
  response.end("feed");
}).listen(process.env.PORT || 8080);
