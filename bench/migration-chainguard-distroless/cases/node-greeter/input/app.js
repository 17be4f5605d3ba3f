const http = require("http");
const fs = require("fs");

process.on("SIGTERM", () => process.exit(0));

http.createServer((request, response) => {
  response.end(`${fs.readFileSync("/etc/greeter/greeting.txt")} ${process.argv[3]}${process.env.MARK}`);
}).listen(process.env.PORT || 8080);
