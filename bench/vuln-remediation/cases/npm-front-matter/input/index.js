const YAML = require('js-yaml');

exports.split = (source, filename) => {
  const found = /^---\n([\s\S]*?)\n---\n/.exec(source);
  if (!found) return { data: {}, body: source };
  return { data: YAML.safeLoad(found[1], { filename }) || {}, body: source.slice(found[0].length) };
};

exports.join = ({ data, body }) => `---\n${YAML.safeDump(data)}---\n${body}`;
