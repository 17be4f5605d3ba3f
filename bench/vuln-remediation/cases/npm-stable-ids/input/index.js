const v4 = require('uuid/v4');
const v5 = require('uuid/v5');

exports.forHost = (host) => v5(host, v5.DNS);
exports.fresh = () => v4();
