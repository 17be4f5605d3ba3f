const parseCsv = require('csv-parse/lib/sync');

// total('item,amount\ntea,2\ncake,3') is 5.
exports.total = (csv) => parseCsv(csv, { auto_parse: true, columns: true }).reduce((sum, row) => sum + row.amount, 0);
