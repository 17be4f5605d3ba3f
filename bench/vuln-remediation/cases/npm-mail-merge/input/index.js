const fill = require('@bench/fill');
const layout = require('@bench/layout');

exports.letter = (text, data) => layout(fill(text, data));
