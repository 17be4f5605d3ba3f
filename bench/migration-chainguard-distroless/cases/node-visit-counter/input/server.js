const http = require("http");
const fs = require("fs");

http.createServer((request, response) => {
  fs.appendFileSync("/var/lib/counter/visits", ".");
  response.end("counted");
}).listen(process.env.PORT || 8080);
