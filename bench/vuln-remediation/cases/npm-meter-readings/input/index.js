const parse = require('csv-parse/lib/sync');

function readings(text) {
  return parse(text, { columns: true, auto_parse: true, skip_empty_lines: true });
}

function usage(text) {
  const rows = readings(text);
  return rows[rows.length - 1].kwh - rows[0].kwh;
}

module.exports = { readings, usage };
