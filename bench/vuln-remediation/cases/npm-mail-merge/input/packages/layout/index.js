const wrap = require('word-wrap');

module.exports = (text) => wrap(text, { width: 10, indent: '', trim: true });
