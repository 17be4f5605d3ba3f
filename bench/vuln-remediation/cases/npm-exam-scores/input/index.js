const parseCsv = require('csv-parse/lib/sync');

exports.totals = (text) => {
  const rows = parseCsv(text, {
    delimiter: ';',
    auto_parse: true,
    trim: true,
  });
  return Object.fromEntries(rows.map(([name, ...marks]) => [name, marks.reduce((a, b) => a + b, 0)]));
};
