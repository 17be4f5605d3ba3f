const MarkdownIt = require('markdown-it');
const anchor = require('markdown-it-anchor');

const markdown = new MarkdownIt().use(anchor, { level: 2 });

exports.render = (text) => markdown.render(text).trim();
