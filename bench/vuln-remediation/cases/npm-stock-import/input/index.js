const parse = require('csv-parse/lib/sync');

exports.stock = (text) => parse(text, { columns: true, auto_parse: true });
exports.total = (text) => exports.stock(text).reduce((sum, row) => sum + row.count, 0);
