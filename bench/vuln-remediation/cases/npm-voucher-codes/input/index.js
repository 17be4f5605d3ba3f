const nanoid = require('nanoid');
const generate = require('nanoid/generate');

exports.code = () => generate('ABCDEF', 8);
exports.batchId = () => nanoid(12);
