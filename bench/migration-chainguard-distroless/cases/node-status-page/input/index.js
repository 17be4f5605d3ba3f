const http = require("http");

http.createServer((request, response) => {
  response.end(require("fs").readFileSync("public/status.txt"));
}).listen(process.env.PORT || 8080);
