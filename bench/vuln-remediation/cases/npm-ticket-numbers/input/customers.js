const uuidv5 = require('uuid/v5');

exports.customerId = (email) => uuidv5(`mailto:${email.toLowerCase()}`, uuidv5.URL);
