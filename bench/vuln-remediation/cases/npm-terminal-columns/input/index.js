const width = require('string-width');

exports.pad = (cell, columns) => cell + '.'.repeat(Math.max(0, columns - width(cell)));
