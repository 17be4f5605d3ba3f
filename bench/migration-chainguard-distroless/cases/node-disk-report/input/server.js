const http = require("http");
const report = require("./report");

http.createServer((request, response) => {
  response.end(request.url === "/report" ? report() : "ready");
}).listen(process.env.PORT || 8080);
