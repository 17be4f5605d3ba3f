const uuidv4 = require('uuid/v4');
const { customerId } = require('./customers');

exports.open = (email, subject) => ({ id: uuidv4(), customer: customerId(email), subject });
