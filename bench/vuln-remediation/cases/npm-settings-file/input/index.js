const JSON5 = require('json5');

exports.read = (text) => ({ retries: 3, ...JSON5.parse(text) });
exports.write = (settings) => JSON5.stringify(settings);
