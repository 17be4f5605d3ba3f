// Stands in for a compiler: the result loads only with the C library that it was made with.
require("fs").writeFileSync("built-for", require("./libc"));
