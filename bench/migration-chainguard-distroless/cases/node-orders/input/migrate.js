require("fs").writeFileSync("/tmp/schema", String(Date.now()));
