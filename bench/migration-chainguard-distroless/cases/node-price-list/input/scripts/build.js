const { execSync } = require("child_process");

execSync("mkdir -p dist && sed s/PRICE/12/ src/server.js > dist/server.js");
