exports.next = require('@bench/bump');
exports.supported = require('@bench/support');
