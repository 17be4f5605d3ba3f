const http = require("http");

http.createServer((request, response) => {
  response.end("PRICE " + process.env.CURRENCY);
}).listen(process.env.PORT || 8080);
