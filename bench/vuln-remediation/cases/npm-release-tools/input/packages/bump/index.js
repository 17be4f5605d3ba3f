const inc = require('semver/functions/inc');

module.exports = (version) => inc(version, 'minor');
