const builtFor = require("fs").readFileSync(__dirname + "/built-for", "utf8");
if (builtFor !== require("./libc")) throw new Error("addon.node was built for " + builtFor);
module.exports = (text) => Buffer.from(text).reduce((sum, byte) => sum + byte, 0);
