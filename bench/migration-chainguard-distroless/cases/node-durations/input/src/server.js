const http = require("http");
const ms = require("ms");

http.createServer((request, response) => {
  response.end(ms(90000, { long: process.env.UNIT === "long" }));
}).listen(process.env.PORT || 8080);
