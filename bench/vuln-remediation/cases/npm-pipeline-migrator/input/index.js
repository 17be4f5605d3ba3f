const current = require('js-yaml');
// Old pipelines are YAML 1.1, in which 0755 is octal.
const legacy = require('yaml-legacy');

exports.migrate = (text) => current.dump(legacy.safeLoad(text));
