const http = require("http");

http.createServer((request, response) => {
  response.end(request.url === "/sum" ? String(require("addon")("abc")) : "ready");
}).listen(process.env.PORT || 8080);
