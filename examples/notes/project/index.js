const fs = require('fs');
const path = require('path');
const { kebabCase } = require('lodash');
const marked = require('marked');
const minimist = require('minimist');
const mkdirp = require('mkdirp');

// publish(['--title', 'My note', '--out', 'site'], '# Hello') writes site/my-note.html.
exports.publish = (args, markdown) => {
  const { title, out } = minimist(args);
  const page = path.join(out, `${kebabCase(title)}.html`);
  mkdirp.sync(out);
  fs.writeFileSync(page, marked(markdown));
  return page;
};
