const marked = require('marked');

marked.setOptions({ breaks: true, headerIds: false });

function article({ title, body }) {
  return `<article><h1>${marked.parseInline(title)}</h1>${marked(body).trim()}</article>`;
}

module.exports = { article };
