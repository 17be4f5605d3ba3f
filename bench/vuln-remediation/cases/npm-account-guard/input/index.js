const jwt = require('express-jwt');

exports.authenticate = (secret) => jwt({ secret });

exports.profile = (req, res) => res.json({ id: req.user.sub });
