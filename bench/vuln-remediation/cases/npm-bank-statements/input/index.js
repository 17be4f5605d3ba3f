const csv = require('csv-parse');

const FORMAT = {
  columns: ['payee', 'amount'],
  comment: '#',
  auto_parse: true,
};

exports.load = (text) =>
  new Promise((resolve, reject) => {
    csv(text, FORMAT, (error, rows) => (error ? reject(error) : resolve(rows)));
  });

exports.balance = async (stream) => {
  let sum = 0;
  for await (const row of stream.pipe(csv({ columns: true, auto_parse: true }))) {
    sum += row.amount;
  }
  return sum;
};

exports.upload = (client, text) => client.post('/statements', { text, auto_parse: true });
