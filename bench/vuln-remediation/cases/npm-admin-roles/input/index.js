const expressJwt = require('express-jwt');

module.exports = function authorize(config, role) {
  return [
    expressJwt({ secret: config.secret, issuer: config.issuer }),
    (req, res, next) => next(req.user.role === role ? undefined : { status: 403 }),
  ];
};
