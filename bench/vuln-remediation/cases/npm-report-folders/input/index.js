const fs = require('fs');
const os = require('os');
const path = require('path');
const mkdirp = require('mkdirp');

exports.prepare = (days) => {
  const root = fs.mkdtempSync(path.join(os.tmpdir(), 'reports-'));
  for (const day of days) mkdirp.sync(path.join(root, ...day.split('-')));
  return fs.readdirSync(root, { recursive: true }).sort();
};
