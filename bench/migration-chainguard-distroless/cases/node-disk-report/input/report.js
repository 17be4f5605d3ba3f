const { execSync } = require("child_process");

module.exports = () => execSync("ls /app | sed 1q");
