const cookieParser = require('cookie-parser');

const middleware = cookieParser();

exports.language = (headers) => {
  const request = { headers };
  middleware(request, {}, () => {});
  return request.cookies.lang || 'en';
};
