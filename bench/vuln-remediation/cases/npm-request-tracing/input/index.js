const uuid = require('uuid/v4');

module.exports = function tracing({ header = 'x-request-id', generate = uuid } = {}) {
  return (req, res, next) => {
    req.id = req.headers[header] || generate();
    next();
  };
};
