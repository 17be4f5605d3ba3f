const moment = require('moment');

exports.due = (issued) => moment.utc(issued).add(1, 'month').endOf('month').format('YYYY-MM-DD');
exports.daysLate = (due, paid) => Math.max(0, moment.utc(paid).diff(moment.utc(due), 'days'));
