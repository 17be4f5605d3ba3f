module.exports = require("fs").existsSync("/etc/alpine-release") ? "musl" : "glibc";
